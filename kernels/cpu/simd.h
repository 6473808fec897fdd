// Helpers for vector code. Highway compiles a source file once per instruction set, each time into the namespace
// HWY_NAMESPACE, and HWY_DYNAMIC_DISPATCH picks the best at run time. So this guard toggles, to let the header in once
// per set, and what is to be compiled only once stands under `#if HWY_ONCE`.
#if defined(RINGLET_KERNELS_CPU_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RINGLET_KERNELS_CPU_SIMD_H
#undef RINGLET_KERNELS_CPU_SIMD_H
#else
#define RINGLET_KERNELS_CPU_SIMD_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "kernels/shapes.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {

using namespace hwy::HWY_NAMESPACE;

using Floats = ScalableTag<float>;  // A tag stands for a vector type: here the widest one.
constexpr int64_t kLanes = MaxLanes(Floats());
constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;  // For vectors.

// lab: vectors
// Covers [0, count) with calls of body(tag, i): whole vectors, then narrower ones for what is left.
template <class Body>
HWY_INLINE void for_vectors(int64_t count, const Body& body) {
  const CappedTag<float, 4> few;
  constexpr int64_t kFew = MaxLanes(few);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(Floats(), i);
  for (; i + kFew <= count; i += kFew) body(few, i);
  for (; i < count; ++i) body(CappedTag<float, 1>(), i);
}

// The sum of term(tag, i) over [0, count), for a term that gives a vector.
template <class Term>
HWY_INLINE float sum_vectors(int64_t count, const Term& term) {
  const Floats tag;
  auto sums = Zero(tag);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = Add(sums, term(tag, i));
  float sum = GetLane(SumOfLanes(tag, sums));
  for (; i < count; ++i) sum += GetLane(term(CappedTag<float, 1>(), i));
  return sum;
}
// end of lab

template <class Tag>
HWY_INLINE void store_or_add(Vec<Tag> value, Tag tag, float* out, bool add) {
  StoreU(add ? Add(value, LoadU(tag, out)) : value, tag, out);
}

// Not Max(), which would hide a NaN.
template <class Tag>
HWY_INLINE Vec<Tag> relu(Tag tag, Vec<Tag> value) {
  return IfThenZeroElse(Lt(value, Zero(tag)), value);
}

template <class Tag>
HWY_INLINE Vec<Tag> activate(Act act, Tag tag, Vec<Tag> value) {
  switch (act) {
    case Act::none: break;
    case Act::relu: return relu(tag, value);
  }
  return value;
}

// dy where a ReLU's output `y` shows that it let the value through.
template <class Tag>
HWY_INLINE Vec<Tag> relu_gradient(Tag tag, Vec<Tag> y, Vec<Tag> dy) {
  return IfThenZeroElse(Le(y, Zero(tag)), dy);
}

template <class Tag>
using BytesOf = Rebind<uint8_t, Tag>;  // With as many lanes.

template <class Tag>
HWY_INLINE Vec<Tag> from_bytes(Tag tag, Vec<BytesOf<Tag>> bytes) {
  return ConvertTo(tag, PromoteTo(Rebind<int32_t, Tag>(), bytes));
}

template <class Tag>
HWY_INLINE Vec<BytesOf<Tag>> to_bytes(Tag /*tag*/, Vec<Tag> value) {
  return DemoteTo(BytesOf<Tag>(), ConvertTo(Rebind<int32_t, Tag>(), value));
}

template <class Tag>
HWY_INLINE Vec<Tag> load_bytes(Tag tag, const uint8_t* bytes) {
  return from_bytes(tag, LoadU(BytesOf<Tag>(), bytes));
}

template <class Tag>
HWY_INLINE void store_bytes(Vec<Tag> value, Tag tag, uint8_t* bytes) {
  StoreU(to_bytes(tag, value), BytesOf<Tag>(), bytes);
}

}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
