// Operations on bits and on predicates.
#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class Operation>
void on_predicates(Warp& warp, const Instruction& in, Mask lanes) {
  warp.set_predicate(in.slots[0], Operation{}(warp.predicate(in.slots[1]), warp.predicate(in.slots[2])), lanes);
}

bool decode_predicate_logic(Decoder& d, std::string_view op) {
  d.instruction.slots = {d.target(0, kPredicate), d.source(1, kPredicate),
                         op == "not" ? d.constant(1, kPredicate) : d.source(2, kPredicate)};
  d.instruction.run = on_predicates<std::bit_xor<>>;
  if (op == "and") d.instruction.run = on_predicates<std::bit_and<>>;
  if (op == "or") d.instruction.run = on_predicates<std::bit_or<>>;
  return true;
}

template <class T>
T low_bits(uint32_t count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

template <class T>
T shift_left(T a, uint32_t count) {
  return count >= kBits<T> ? 0 : a << count;
}

template <class T>
T shift_right(T a, uint32_t count) {
  if (std::is_signed_v<T>) return a >> std::min(count, kBits<T> - 1);
  return count >= kBits<T> ? 0 : a >> count;
}

template <class T>
T extract_field(T a, uint32_t position, uint32_t length) {
  length = std::min(length & 0xFF, kBits<T>);
  return length == 0 ? 0
                     : shift_right(shift_left(shift_right(a, position & 0xFF), kBits<T> - length), kBits<T> - length);
}

template <class T>
T reversed(T a) {
  T result = 0;
  for (uint32_t index = 0; index < kBits<T>; ++index) result |= (a >> index & 1) << (kBits<T> - 1 - index);
  return result;
}

// The position of the highest bit that differs from the sign, or -1.
template <class T>
uint32_t highest_bit(T a) {
  return std::bit_width(static_cast<std::make_unsigned_t<T>>(std::cmp_less(a, 0) ? ~a : a)) - 1;
}

// Each digit of the selector picks one of the eight bytes, or with its top bit that byte's sign.
uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selector) {
  uint32_t result = 0;
  for (int index = 0; index < 4; ++index) {
    const uint32_t digit = selector >> 4 * index;
    const uint32_t byte = ((digit & 4) != 0 ? b : a) >> 8 * (digit & 3) & 0xFF;
    result |= ((digit & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * index;
  }
  return result;
}

uint32_t look_up_bits(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    const uint32_t matches = ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    result |= (table >> row & 1) != 0 ? matches : 0;
  }
  return result;
}

template <bool kClamps>
bool decode_funnel_shift(Decoder& d) {
  static constexpr auto amount = [](uint32_t count) { return kClamps ? std::min(count, 32U) : count % 32; };
  using U = uint32_t;
  if (d.take("l"))
    return lanewise(d, [](U low, U high, U n) -> U { return (uint64_t{high} << 32 | low) << amount(n) >> 32; });
  return d.take("r") && lanewise(d, [](U low, U high, U n) -> U { return (uint64_t{high} << 32 | low) >> amount(n); });
}

template <class T>
bool decode_unsigned(Decoder& d, std::string_view op) {
  if (op == "and") return lanewise(d, [](T a, T b) -> T { return a & b; });
  if (op == "or") return lanewise(d, [](T a, T b) -> T { return a | b; });
  if (op == "xor") return lanewise(d, [](T a, T b) -> T { return a ^ b; });
  if (op == "not") return lanewise(d, [](T a) -> T { return ~a; });
  if (op == "shl") return lanewise(d, [](T a, uint32_t count) { return shift_left(a, count); });
  if (op == "popc") return lanewise(d, [](T a) { return std::popcount(a); });
  if (op == "clz") return lanewise(d, [](T a) { return std::countl_zero(a); });
  if (op == "brev") return lanewise(d, [](T a) { return reversed(a); });
  return lanewise(d, [](T field, T base, uint32_t position, uint32_t length) {  // bfi
    const T mask = shift_left(low_bits<T>(length & 0xFF), position & 0xFF);
    return (base & ~mask) | (shift_left(field, position & 0xFF) & mask);
  });
}

template <class T>
bool decode_extending(Decoder& d, std::string_view op) {
  if (op == "shr") return lanewise(d, [](T a, uint32_t count) { return shift_right(a, count); });
  if (op == "bfe") return lanewise(d, [](T a, uint32_t at, uint32_t length) { return extract_field(a, at, length); });
  if (!d.take("shiftamt")) return lanewise(d, [](T a) { return highest_bit(a); });  // bfind
  return lanewise(d, [](T a) { return highest_bit(a) == ~0U ? ~0U : kBits<T> - 1 - highest_bit(a); });
}

}  // namespace

bool decode_logic(Decoder& d) {
  const std::string_view op = d.opcode();
  const auto is_one_of = [&](std::initializer_list<std::string_view> ops) { return std::ranges::count(ops, op) != 0; };
  using U = uint32_t;
  if (is_one_of({"and", "or", "xor", "not", "shl", "popc", "clz", "brev", "bfi"})) {
    const Type type = d.take_type();
    if (type == kPredicate) return decode_predicate_logic(d, op);
    return type.size == 8 ? decode_unsigned<uint64_t>(d, op) : decode_unsigned<U>(d, op);
  }
  if (is_one_of({"shr", "bfe", "bfind"}))
    return with_integer(d.take_type(), [&]<class T>(T) { return decode_extending<T>(d, op); });
  if (!is_one_of({"prmt", "lop3", "shf"}) || !d.take("b32")) return false;
  if (op == "prmt") return lanewise(d, [](U a, U b, U selector) { return permute_bytes(a, b, selector); });
  if (op == "lop3") return lanewise(d, [](U a, U b, U c, U table) { return look_up_bits(a, b, c, table); });
  return d.take_one_of({"clamp", "wrap"}) == "clamp" ? decode_funnel_shift<true>(d) : decode_funnel_shift<false>(d);
}

}  // namespace gpusim
