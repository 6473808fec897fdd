// Arithmetic on f32 and f64. The ".approx" instructions use the host's functions, which are at least as accurate as a
// GPU's but need not agree with them in the last bits.
#include "tools/gpusim/instructions/floating.h"

#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

template <class T>
bool decode_operation(Decoder& d, std::string_view op) {
  if (op == "add") return lanewise(d, [](T a, T b) { return a + b; });
  if (op == "sub") return lanewise(d, [](T a, T b) { return a - b; });
  if (op == "mul") return lanewise(d, [](T a, T b) { return a * b; });
  if (op == "div") return lanewise(d, [](T a, T b) { return a / b; });
  if (op == "fma" || op == "mad") return lanewise(d, [](T a, T b, T c) { return std::fma(a, b, c); });
  if (op == "neg") return lanewise(d, [](T a) { return -a; });
  if (op == "abs") return lanewise(d, [](T a) { return std::abs(a); });
  if (op == "copysign") return lanewise(d, [](T sign, T magnitude) { return std::copysign(magnitude, sign); });
  if (op == "min" && d.take("NaN")) return lanewise(d, [](T a, T b) { return minimum<true>(a, b); });
  if (op == "max" && d.take("NaN")) return lanewise(d, [](T a, T b) { return maximum<true>(a, b); });
  if (op == "min") return lanewise(d, [](T a, T b) { return minimum<false>(a, b); });
  if (op == "max") return lanewise(d, [](T a, T b) { return maximum<false>(a, b); });
  if (op == "rcp") return lanewise(d, [](T a) { return 1 / a; });
  if (op == "sqrt") return lanewise(d, [](T a) { return std::sqrt(a); });
  if (op == "rsqrt") return lanewise(d, [](T a) -> T { return 1 / std::sqrt(double{a}); });
  if (op == "ex2") return lanewise(d, [](float a) { return std::exp2(a); });
  if (op == "lg2") return lanewise(d, [](float a) { return std::log2(a); });
  if (op == "sin") return lanewise(d, [](float a) { return std::sin(a); });
  if (op == "cos") return lanewise(d, [](float a) { return std::cos(a); });
  if (op == "tanh") return lanewise(d, [](float a) { return std::tanh(a); });
  throw Unsupported("the instruction");
}

}  // namespace

bool decode_floating(Decoder& d) {
  if (d.peek_type().kind != Type::floating) return false;
  d.ignore({"approx", "full"});
  d.take_flush();
  with_floating(d.take_type(), [&]<class T>(T) { return decode_operation<T>(d, d.opcode()); });
  d.round_as(d.take_one_of({"rn", "rz", "rm", "rp"}));
  take_saturation(d);
  return true;
}

}  // namespace gpusim
