#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "kernels/cpu/conv_algorithm.h"
#include "tests/kernels/cases/table.h"

namespace ringlet::cases {

constexpr int kH100Multiprocessors = 132;

enum class Device { reference, cpu, cuda };

// What a test runs on. Its name ends the test's.
struct Target {
  const char* name;
  Device device;
  CudaOptions options;
};

inline void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

// The CPU counts as several back ends: one for each instruction set that the machine has, and two thread counts.
void for_each_cpu_backend(const std::function<void(Backend&)>& use, const cpu::ConvAlgorithm* preferred = nullptr);

// Why GPU 0 cannot run with these options, or nothing if it can.
std::string why_no_gpu(const CudaOptions& options = {});

// Expects the reference's results, and the same bits from a second run. The case must be at the back end's precision.
void expect_as_reference(Backend& backend, const Case& test);

// The values of operands by name, row by row and without padding.
using Values = std::map<std::string, std::vector<double>>;

class KernelTest : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;

  void for_each_backend(const std::function<void(Backend&)>& use) const;

  static Case adapted(const Case& test) { return at_precision(test, GetParam().options.precision); }

  // Adapts the case, and expects the reference's results, and the same bits from a second run. On the CPU, a
  // convolution goes through every algorithm that handles it.
  void check(const Case& test) const;

  // The same with these inputs, and these outputs in place of the reference's.
  void check(Case test, const Values& inputs, const Values& outputs) const;

  Write any_mode() { return dice.one_of({Write::overwrite, Write::accumulate}); }
  Act any_act() { return dice.one_of({Act::none, Act::relu}); }
  int64_t any_channels() { return dice.one_of({1, 2, 3, 4, 5, 8, 10, 16, 30, 33, 64, 110}); }
  Extent any_extent(int64_t low, int64_t high) { return {dice.between(low, high), dice.between(low, high)}; }

  // A pooling window that fits these images, with at most half its size as padding.
  Window any_pool(const Images& in);

  Dice dice;
};

// Small enough for a simulated GPU. Products, which are matmul and convolution, run on every precision and tier; the
// other kernels depend only on the storage type.
class Kernels : public KernelTest {};
class Products : public KernelTest {};

// Across cache blocks, tiles, chunks of images and split sums.
class LargeKernels : public KernelTest {};
class LargeProducts : public KernelTest {};

// Worked out by hand, so they test the reference too.
class KnownAnswers : public KernelTest {};

}  // namespace ringlet::cases
