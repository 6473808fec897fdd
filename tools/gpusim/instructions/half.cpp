// Arithmetic on f16 and bf16, single or in pairs: computed in double and rounded once.
#include "tools/gpusim/instructions/floating.h"
#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

using Operation = double (*)(double, double, double);

Operation operation_of(Decoder& d) {
  const std::string_view op = d.opcode();
  if (op == "add") return [](double a, double b, double) { return a + b; };
  if (op == "sub") return [](double a, double b, double) { return a - b; };
  if (op == "mul") return [](double a, double b, double) { return a * b; };
  if (op == "fma") return [](double a, double b, double c) { return a * b + c; };
  if (op == "neg") return [](double a, double, double) { return -a; };
  if (op == "abs") return [](double a, double, double) { return std::abs(a); };
  if (op == "min" && d.take("NaN")) return [](double a, double b, double) { return minimum<true>(a, b); };
  if (op == "max" && d.take("NaN")) return [](double a, double b, double) { return maximum<true>(a, b); };
  if (op == "min") return [](double a, double b, double) { return minimum<false>(a, b); };
  if (op == "max") return [](double a, double b, double) { return maximum<false>(a, b); };
  if (op == "ex2") return [](double a, double, double) { return std::exp2(a); };
  if (op == "tanh") return [](double a, double, double) { return std::tanh(a); };
  throw Unsupported("the instruction");
}

template <class Format>
bool decode_format(Decoder& d, int halves) {
  d.ignore({"rn", "approx"});
  const Operation operation = operation_of(d);
  const bool saturates = d.take("sat");
  const bool rectifies = d.take("relu");
  const size_t last = d.operand_count() - 1;
  const std::array slots{d.target(0), d.source(1), d.source(std::min<size_t>(2, last)), d.source(last)};
  d.run([=](Warp& warp, const Instruction&, Mask lanes) {
    for (const int lane : each(lanes)) {
      uint32_t result = 0;
      for (int half = 0; half < halves; ++half) {
        const auto input = [&](int index) {
          return Format::widen(warp.get<uint32_t>(slots[index], lane) >> 16 * half);
        };
        double value = operation(input(1), input(2), input(3));
        if (saturates) value = saturated(value);
        if (rectifies) value = maximum<true>(value, 0.0);
        result |= uint32_t{Format::narrow(value)} << 16 * half;
      }
      warp.values<uint32_t>(slots[0])[lane] = result;
    }
  });
  return true;
}

}  // namespace

bool decode_half(Decoder& d) {
  if (!d.peek_type().is_half()) return false;
  const Type type = d.take_type();
  return type.kind == Type::half ? decode_format<F16>(d, type.size / 2) : decode_format<Bf16>(d, type.size / 2);
}

}  // namespace gpusim
