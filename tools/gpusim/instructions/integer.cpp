// Integer arithmetic.
#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

// The type of a product that loses nothing.
template <class T>
using Wide = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, int32_t, std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>>,
    std::conditional_t<sizeof(T) == 2, uint32_t, std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>>>;

template <class T>
T high_half(T a, T b) {
  return static_cast<Wide<T>>(a) * b >> 8 * sizeof(T);
}

// Dividing by zero does not trap on a GPU. Up to 32 bits a double holds the quotient well enough, and vectorises.
template <class T>
T quotient(T a, T b) {
  if (b == 0) return -1;
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -a;
  if constexpr (sizeof(T) <= 4) return static_cast<T>(static_cast<double>(a) / b);
  return a / b;
}

// add.cc, addc, sub.cc, subc, mad.cc and madc: the links of arithmetic on longer numbers.
template <class T>
bool decode_with_carry(Decoder& d, std::string_view op, bool carry_in, bool carry_out) {
  using Bits = std::make_unsigned_t<T>;
  const std::string_view half = d.take_one_of({"lo", "hi"});
  const std::array slots{d.target(0, type_of<T>()), d.source(1, type_of<T>()), d.source(2, type_of<T>()),
                         d.source(d.operand_count() - 1, type_of<T>())};
  d.run([=, flag = d.carry_flag()](Warp& warp, const Instruction&, Mask lanes) {
    for (const int lane : each(lanes)) {
      T a = warp.get<T>(slots[1], lane);
      if (half == "lo") a *= warp.get<T>(slots[2], lane);
      if (half == "hi") a = high_half(a, warp.get<T>(slots[2], lane));
      const Wide<Bits> b =
          Wide<Bits>{warp.get<Bits>(slots[3], lane)} + (carry_in && warp.get<bool>(flag, lane) ? 1 : 0);
      const Wide<Bits> sum = op == "sub" ? static_cast<Bits>(a) - b : static_cast<Bits>(a) + b;
      warp.values<T>(slots[0])[lane] = static_cast<Stored<T>>(sum);
      if (carry_out) warp.set_predicate(flag, sum >> 8 * sizeof(T) != 0 ? kAllLanes : 0, bit(lane));
    }
  });
  return true;
}

// Operations whose result is the same for signed and unsigned operands.
template <class T>
bool decode_wrapping(Decoder& d, std::string_view op) {
  if (op == "add") return lanewise(d, [](T a, T b) -> T { return a + b; });
  if (op == "sub") return lanewise(d, [](T a, T b) -> T { return a - b; });
  if (op == "neg") return lanewise(d, [](T a) -> T { return -a; });
  if (op == "mul" && d.take("lo")) return lanewise(d, [](T a, T b) -> T { return a * b; });
  if (op == "mad" && d.take("lo")) return lanewise(d, [](T a, T b, T c) -> T { return a * b + c; });
  return false;
}

template <class T>
bool decode_by_sign(Decoder& d, std::string_view op) {
  if (op == "min") return lanewise(d, [](T a, T b) { return std::min(a, b); });
  if (op == "max") return lanewise(d, [](T a, T b) { return std::max(a, b); });
  if (op == "div") return lanewise(d, [](T a, T b) { return quotient(a, b); });
  if (op == "rem") return lanewise(d, [](T a, T b) -> T { return a - quotient(a, b) * b; });
  if (op == "mul" && d.take("hi")) return lanewise(d, [](T a, T b) { return high_half(a, b); });
  if (op == "mad" && d.take("hi")) return lanewise(d, [](T a, T b, T c) -> T { return high_half(a, b) + c; });
  if constexpr (std::is_signed_v<T>) {
    if (op == "abs") return lanewise(d, [](T a) -> T { return a < 0 ? -a : a; });
  }
  if constexpr (sizeof(T) < 8) {
    if (op == "mul" && d.take("wide")) return lanewise(d, [](T a, T b) { return Wide<T>{a} * b; });
    if (op == "mad" && d.take("wide")) return lanewise(d, [](T a, T b, Wide<T> c) { return Wide<T>{a} * b + c; });
  }
  if constexpr (sizeof(T) == 4) {
    if (op == "mul24" && d.take("lo")) return lanewise(d, [](T a, T b) -> T { return (a << 8 >> 8) * (b << 8 >> 8); });
    if (op == "sad") return lanewise(d, [](T a, T b, T c) -> T { return c + (a < b ? b - a : a - b); });
  }
  return false;
}

}  // namespace

bool decode_integer(Decoder& d) {
  if (!d.peek_type().is_integer()) return false;
  const Type type = d.take_type();
  const std::string_view op = d.opcode();
  const bool carry_in = op == "addc" || op == "subc" || op == "madc";
  const bool carry_out = d.take("cc");
  if (carry_in || carry_out) {
    return with_integer(type,
                        [&]<class T>(T) { return decode_with_carry<T>(d, op.substr(0, 3), carry_in, carry_out); });
  }
  const bool done = (type.size == 8 ? decode_wrapping<uint64_t>(d, op) : decode_wrapping<uint32_t>(d, op)) ||
                    with_integer(type, [&]<class T>(T) { return decode_by_sign<T>(d, op); });
  if (!done) throw Unsupported("the instruction");
  return true;
}

}  // namespace gpusim
