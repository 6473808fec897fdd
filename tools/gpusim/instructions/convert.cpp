// cvt, between every kind of number.
#include "tools/gpusim/instructions/floating.h"
#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

template <class Body>
bool with_any_integer(Type type, const Body& body) {
  if (type.size == 1) return type.kind == Type::signed_int ? body(int8_t{}) : body(uint8_t{});
  return with_integer(type, body);
}

// Rounds in the current mode. Too large a value gives the nearest integer that fits.
template <class To>
To to_integer(double value) {
  using Limits = std::numeric_limits<To>;
  value = std::nearbyint(value);
  if (std::isnan(value)) return sizeof(To) == 8 ? static_cast<To>(1ULL << 63) : 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<To>(value);
}

// `Bits` is what the source register holds, and `kRead` turns that into a number.
template <class Bits, auto kRead>
bool from_floating(Decoder& d, Type to, bool to_whole) {
  if (to.is_integer())
    return with_any_integer(to,
                            [&]<class To>(To) { return lanewise(d, [](Bits a) { return to_integer<To>(kRead(a)); }); });
  if (to.kind == Type::half && to_whole)
    return lanewise(d, [](Bits a) { return F16::narrow(std::nearbyint(kRead(a))); });
  if (to.kind == Type::bfloat && to_whole)
    return lanewise(d, [](Bits a) { return Bf16::narrow(std::nearbyint(kRead(a))); });
  if (to.kind == Type::half) return lanewise(d, [](Bits a) { return F16::narrow(kRead(a)); });
  if (to.kind == Type::bfloat) return lanewise(d, [](Bits a) { return Bf16::narrow(kRead(a)); });
  return with_floating(to, [&]<class To>(To) {
    if (to_whole) return lanewise(d, [](Bits a) -> To { return std::nearbyint(kRead(a)); });
    return lanewise(d, [](Bits a) -> To { return kRead(a); });
  });
}

template <class T>
T itself(T value) {
  return value;
}

template <class From>
bool from_integer(Decoder& d, Type to) {
  if (to.kind == Type::half) return lanewise(d, [](From a) { return F16::narrow(static_cast<double>(a)); });
  if (to.kind == Type::bfloat) return lanewise(d, [](From a) { return Bf16::narrow(static_cast<double>(a)); });
  const auto cast = [&]<class To>(To) { return lanewise(d, [](From a) { return static_cast<To>(a); }); };
  return to.is_integer() ? with_any_integer(to, cast) : with_floating(to, cast);
}

// Two f32 into one register, the first into the high half; or one f32 with .relu.
template <class Format>
bool pack_halves(Decoder& d, Type to, bool rectifies) {
  static constexpr auto narrow = [](float a) -> uint32_t { return Format::narrow(a); };
  static constexpr auto relu = [](float a) { return narrow(maximum<true>(a, 0.F)); };
  if (to.size == 2) return lanewise(d, [](float a) { return relu(a); });
  if (rectifies) return lanewise(d, [](float high, float low) { return relu(high) << 16 | relu(low); });
  return lanewise(d, [](float high, float low) { return narrow(high) << 16 | narrow(low); });
}

bool to_tf32(Decoder& d) {
  constexpr uint32_t kHalfStep = 0x1000;
  if (d.take("rna")) return lanewise(d, [](float a) { return to_tf32_bits(a, kHalfStep); });
  if (d.take("rz")) return lanewise(d, [](float a) { return to_tf32_bits(a, 0); });
  if (d.take("rn")) return lanewise(d, [](float a) { return nearest_tf32_bits(a); });
  throw Unsupported("the rounding mode");
}

}  // namespace

bool decode_convert(Decoder& d) {
  if (d.opcode() != "cvt") return false;
  const Type to = d.take_type();
  const Type from = d.take_type();
  d.take_flush();
  if (to.kind == Type::tf32) return to_tf32(d);

  const std::string_view rounding = d.take_one_of({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"});
  const bool to_whole = rounding.size() == 3;
  const bool rectifies = d.take("relu");
  if (to.kind == Type::bfloat && rounding.size() == 2 && rounding != "rn")
    throw Unsupported("directed rounding to bf16");

  if (to.is_half() && (to.size == 4 || rectifies)) {
    (to.kind == Type::half ? pack_halves<F16> : pack_halves<Bf16>)(d, to, rectifies);
  } else if (from.is_integer()) {
    with_any_integer(from, [&]<class From>(From) { return from_integer<From>(d, to); });
  } else if (from.kind == Type::half) {
    from_floating<uint16_t, F16::widen>(d, to, to_whole);
  } else if (from.kind == Type::bfloat) {
    from_floating<uint16_t, Bf16::widen>(d, to, to_whole);
  } else {
    with_floating(from, [&]<class From>(From) { return from_floating<From, itself<From>>(d, to, to_whole); });
  }
  d.round_as(rounding);
  if (to == kF32) take_saturation(d);
  if (to.is_integer() && !from.is_integer()) d.ignore({"sat"});
  return true;
}

}  // namespace gpusim
