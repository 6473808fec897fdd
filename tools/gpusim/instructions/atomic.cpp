// atom and red. Lanes take their turns in rising order.
#include "tools/gpusim/instructions/floating.h"
#include "tools/gpusim/instructions/lanewise.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

// The new value from the old one and the operands.
template <class T>
using Update = T (*)(T old, T a, T b);

template <class T>
Update<T> integer_update(std::string_view op) {
  if (op == "add") return [](T old, T a, T) -> T { return old + a; };
  if (op == "min") return [](T old, T a, T) { return std::min(old, a); };
  if (op == "max") return [](T old, T a, T) { return std::max(old, a); };
  if (op == "and") return [](T old, T a, T) -> T { return old & a; };
  if (op == "or") return [](T old, T a, T) -> T { return old | a; };
  if (op == "xor") return [](T old, T a, T) -> T { return old ^ a; };
  if (op == "inc") return [](T old, T limit, T) -> T { return old >= limit ? 0 : old + 1; };
  if (op == "dec") return [](T old, T limit, T) -> T { return old == 0 || old > limit ? limit : old - 1; };
  if (op == "exch") return [](T, T a, T) { return a; };
  if (op == "cas") return [](T old, T expected, T wanted) { return old == expected ? wanted : old; };
  throw Unsupported("the operation");
}

template <class Format, class T>
T add_halves(T old, T a, T /*unused*/) {
  T sum = 0;
  for (size_t shift = 0; shift < 8 * sizeof(T); shift += 16) {
    sum |= T{Format::narrow(double{Format::widen(old >> shift)} + Format::widen(a >> shift))} << shift;
  }
  return sum;
}

template <class T>
bool decode_update(Decoder& d, std::string_view op, Update<T> update) {
  const size_t at = d.opcode() == "atom" ? 1 : 0;
  const Address address = d.address(d.operand(at), d.take_space());
  const Slot result =
      at == 1 ? d.target(0, type_of<T>()) : d.target({.kind = Operand::name, .text = "_"}, type_of<T>());
  const Slot a = d.source(at + 1, type_of<T>());
  const Slot b = op == "cas" ? d.source(at + 2, type_of<T>()) : a;
  d.note_access(address.space, sizeof(T));
  d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
    const Lanes<uint64_t> addresses = addresses_of(warp, address);
    if (in.mode == kRelease) warp.publish();
    if (address.space != Space::shared) in.details->counts.atomic_updates += std::popcount(lanes);
    const Accessor who = by_warp(warp, in, true);
    Lanes<T> data{};
    for (const int lane : each(lanes)) {
      load(who, address.space, addresses, bit(lane), sizeof(T), reinterpret_cast<uint8_t*>(data.data()));
      const T old = data[lane];
      data[lane] = update(old, warp.get<T>(a, lane), warp.get<T>(b, lane));
      store(who, address.space, addresses, bit(lane), sizeof(T), reinterpret_cast<uint8_t*>(data.data()));
      warp.values<T>(result)[lane] = old;
    }
  });
  return true;
}

}  // namespace

bool decode_atomic(Decoder& d) {
  if (d.opcode() != "atom" && d.opcode() != "red") return false;
  d.instruction.mode = d.take_ordering();
  d.ignore({"noftz"});
  const std::string_view op = d.take_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  const Type type = d.take_type();
  if (type.is_integer())
    return with_integer(type, [&]<class T>(T) { return decode_update<T>(d, op, integer_update<T>(op)); });
  if (op != "add") throw Unsupported("the operation");
  if (type.kind == Type::floating) {
    return with_floating(type,
                         [&]<class T>(T) { return decode_update<T>(d, op, [](T old, T a, T) { return old + a; }); });
  }
  return with_unsigned(type, [&]<class T>(T) {
    return decode_update<T>(d, op, type.kind == Type::half ? add_halves<F16, T> : add_halves<Bf16, T>);
  });
}

}  // namespace gpusim
