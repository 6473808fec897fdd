// A kernel call described once, as data. Tests compare its results between back ends, and benchmarks time it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "kernels/backend.h"
#include "tests/kernels/cases/fills.h"

namespace ringlet::cases {

struct Operand {
  std::string name;
  View shape;                // Without data.
  Fill fill;                 // Its starting values. An output that has none starts as NaN.
  Write mode = Write::skip;  // Skip: an input, which must stay as it is.
  double tolerance = 0;      // The largest absolute error allowed in an output.
  bool is_metrics = false;   // Its bytes are a Metrics.
  bool stays_f32 = false;    // Whatever the back end's storage type: a loss, a parameter's gradient, a master weight.
  Fill coarse_fill;          // If set, replaces `fill` in tf32 and bf16.
};

// The operands of a case in one back end's memory. One that the case leaves out is a null view, or a skipped slot.
struct Arguments {
  std::map<std::string, Slot> slots;
  void* workspace = nullptr;
  void* saved = nullptr;

  Slot slot(const std::string& name) const { return slots.contains(name) ? slots.at(name) : Slot{}; }
  View operator[](const std::string& name) const { return slot(name).view; }

  template <class T>
  T* pointer(const std::string& name) const {
    return slot(name).view.row<T>();
  }
};

using Call = std::function<void(Backend&, const Arguments&)>;

struct Case {
  std::string kernel;                                                                     // The Backend method.
  std::string detail;                                                                     // Its sizes and options.
  std::variant<std::monostate, Matmul, Conv, MaxPool, AvgPool, PrepareBatch> descriptor;  // For a benchmark's peers.
  std::vector<Operand> operands;
  std::map<std::string, std::string> aliases;  // From an input's name to the output whose memory it shares.
  std::function<ConvBytes(const Backend&)> scratch;
  Call prepare;  // The forward pass that a backward pass needs. Not timed.
  Call call;
  double flops = 0;           // 0 where memory traffic is the better measure.
  int64_t traffic = 0;        // The fewest bytes that the call can read and write.
  int64_t fixed_traffic = 0;  // The part of them that bf16 does not halve.
  bool makes_nan = false;     // NaN among the inputs may reach the outputs.

  std::string name() const { return kernel + " " + detail; }
  Operand& operand(const std::string& name);
};

// The contents of every operand, by name.
using Contents = std::map<std::string, Bytes>;

// Seeded, so the same every time.
Contents starting_contents(const Case& test);

// `test`, which is made for fp32, for a back end of this precision. Its inputs are rounded to that precision
// beforehand, so a kernel loses nothing by rounding them, and no tolerance has to grow.
Case at_precision(Case test, Precision precision);

constexpr DType storage_of(Precision precision) { return precision == Precision::bf16 ? DType::bf16 : DType::f32; }

// `test` with one buffer as both `input` and `output`.
Case in_place(Case test, const std::string& input, const std::string& output);

// `test` with other starting values in one operand.
Case refilled(Case test, const std::string& name, Fill fill);

// `test` with infinities, NaN and many equal values in one operand.
Case with_special_values(Case test, const std::string& name);

}  // namespace ringlet::cases
