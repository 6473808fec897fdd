// Most instructions apply one function to every lane. Such a function is written as a lambda on plain values; from its
// signature come the operands' types and a loop that the host compiler vectorises.
#pragma once

#include <tuple>
#include <utility>

#include "tools/gpusim/instructions/decoder.h"

namespace gpusim {

template <class T>
constexpr Type type_of() {
  if (std::is_same_v<T, bool>) return kPredicate;
  if (std::is_floating_point_v<T>) return {Type::floating, sizeof(T)};
  return {std::is_signed_v<T> ? Type::signed_int : Type::unsigned_int, sizeof(T)};
}

template <size_t kSize>
[[gnu::noinline]] void keep_lanes(Warp& warp, Slot slot, Mask lanes) {
  warp.set(slot, warp.values<std::conditional_t<kSize == 8, uint64_t, uint32_t>>(kSpareSlot), lanes);
}

template <class Function, class Signature = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Result, class... Arguments>
struct Lanewise<Function, Result (Function::*)(Arguments...) const> {
  using Indices = std::index_sequence_for<Arguments...>;

  // Inactive lanes are computed too, on whatever their registers hold, into a spare register.
  template <size_t... kIndex>
  static void run(Warp& warp, const Instruction& in, Mask lanes) {
    const std::tuple inputs{&warp.storage_of<Arguments>(in.slots[kIndex + 1])...};
    auto& result = warp.values<Result>(lanes == kAllLanes ? in.slots[0] : kSpareSlot);
#ifndef __clang__
#pragma GCC ivdep  // Two registers are the same or apart, so no lane depends on another.
#endif
    for (int lane = 0; lane < kWarpSize; ++lane) {
      result[lane] = +Function{}(value_in<Arguments>(*std::get<kIndex>(inputs), lane)...);
    }
    if (lanes != kAllLanes) keep_lanes<sizeof result[0]>(warp, in.slots[0], lanes);
  }

  template <size_t... kIndex>
  static Handler handler(std::index_sequence<kIndex...> /*indices*/) {
    return run<kIndex...>;
  }

  static void bind(Decoder& d) {
    if (d.operand_count() != sizeof...(Arguments) + 1) throw Unsupported("{} operands", d.operand_count());
    size_t index = 1;
    for (const Type type : {type_of<Arguments>()...}) {
      d.instruction.slots[index] = d.source(index, type);
      ++index;
    }
    d.instruction.slots[0] = d.target(0, type_of<Result>());
    d.instruction.run = handler(Indices{});
  }
};

// Makes the statement "result, arguments..." compute `function`. Returns true, for the family to return.
template <class Function>
bool lanewise(Decoder& d, Function /*function*/) {
  Lanewise<Function>::bind(d);
  return true;
}

template <class Function>
Handler handler_for(Function /*function*/) {
  return Lanewise<Function>::handler(typename Lanewise<Function>::Indices{});
}

// These call body(T{}) with the host type T of a PTX type.
template <class Body>
bool with_unsigned(Type type, const Body& body) {
  return type.size == 8 ? body(uint64_t{}) : type.size == 4 ? body(uint32_t{}) : body(uint16_t{});
}

template <class Body>
bool with_integer(Type type, const Body& body) {
  if (type.kind != Type::signed_int) return with_unsigned(type, body);
  return type.size == 8 ? body(int64_t{}) : type.size == 4 ? body(int32_t{}) : body(int16_t{});
}

template <class Body>
bool with_floating(Type type, const Body& body) {
  return type.size == 8 ? body(double{}) : body(float{});
}

// .sat clamps to [0, 1] and turns NaN into 0.
template <class T>
T saturated(T value) {
  return value > 0 ? std::min(value, T{1}) : T{0};
}

inline void take_saturation(Decoder& d) {
  const Slot result = d.instruction.slots[0];
  if (d.take("sat")) d.afterwards(handler_for([](float a) { return saturated(a); }), result, result);
}

}  // namespace gpusim
