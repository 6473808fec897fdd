// Products of a small square with one of matrices.h from both sides, for a vector of channels at once. The loops
// over a matrix unroll, so its zeros and ones cost nothing; those over a square's lines would only spill addresses.
// Included once per instruction set, as simd.h is.
#if defined(RINGLET_KERNELS_CPU_WINOGRAD_TRANSFORM_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RINGLET_KERNELS_CPU_WINOGRAD_TRANSFORM_H
#undef RINGLET_KERNELS_CPU_WINOGRAD_TRANSFORM_H
#else
#define RINGLET_KERNELS_CPU_WINOGRAD_TRANSFORM_H
#endif

#include <algorithm>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/winograd/stages.h"

// For the lambdas that transforms call: compiled for the instruction set, and always inlined.
#define RINGLET_INLINED HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {

using namespace cpu::winograd;

using Vector = Vec<Floats>;
static_assert(kLanes <= kPanel);

// The sum of factor(i) value(i) over i = first, first + step, ... below kCount. A factor of 1 goes first, if there
// is one, so that all other terms are multiply-adds.
template <int kCount, class Factor, class Value>
HWY_INLINE Vector combine(int first, int step, const Factor& factor, const Value& value) {
  Vector sum = Zero(Floats());
  bool started = false;
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    if (i % step != first || factor(i) != 1) continue;
    sum = started ? Add(sum, value(i)) : value(i);
    started = true;
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    if (i % step != first || factor(i) == 1 || factor(i) == 0) continue;
    const Vector times = Set(Floats(), static_cast<float>(factor(i)));
    sum = started ? MulAdd(times, value(i), sum) : Mul(times, value(i));
    started = true;
  }
  return sum;
}

// out = M in. The rows of a and -a share the sums of their even and of their odd terms.
template <const Matrix& kM, class Load, class Store>
HWY_INLINE void line_to_points(const Load& load, const Store& store) {
  Vector in[kM.cols];
#pragma GCC unroll 8
  for (int j = 0; j < kM.cols; ++j) in[j] = load(j);
  const auto value = [&](int j) RINGLET_INLINED { return in[j]; };
#pragma GCC unroll 8
  for (int p = 0; p < kM.rows; ++p) {
    const auto factor = [p](int j) RINGLET_INLINED { return kM.at[p][j]; };
    if (p >= kM.paired) {
      store(p, combine<kM.cols>(0, 1, factor, value));
    } else if (p % 2 == 0) {
      const Vector even = combine<kM.cols>(0, 2, factor, value);
      const Vector odd = combine<kM.cols>(1, 2, factor, value);
      store(p, Add(even, odd));
      store(p + 1, Sub(even, odd));
    }
  }
}

// out = M' in. Even outputs need only the sum of a pair's values, and odd outputs only their difference.
template <const Matrix& kM, class Load, class Store>
HWY_INLINE void line_from_points(const Load& load, const Store& store) {
  Vector in[kM.rows];
#pragma GCC unroll 8
  for (int p = 0; p < kM.rows; ++p) in[p] = load(p);
#pragma GCC unroll 8
  for (int j = 0; j < kM.cols; ++j) {
    const auto factor = [j](int p) RINGLET_INLINED { return p < kM.paired && p % 2 == 1 ? 0 : kM.at[p][j]; };
    const auto value = [&](int p) RINGLET_INLINED {
      if (p + 1 > kM.paired) return in[p];
      return j % 2 == 0 ? Add(in[p], in[p + 1]) : Sub(in[p], in[p + 1]);
    };
    store(j, combine<kM.rows>(0, 1, factor, value));
  }
}

// Stores M X M', where X is load(row, column), in the planes of its points: the first at `to`, the next `plane` on.
template <const Matrix& kM, class Load>
HWY_INLINE void to_points(const Load& load, float* to, int64_t plane) {
  Vector half[kM.rows][kM.cols];
#pragma GCC unroll 1
  for (int j = 0; j < kM.cols; ++j) {
    line_to_points<kM>([&](int i) RINGLET_INLINED { return load(i, j); },
                       [&](int p, Vector value) RINGLET_INLINED { half[p][j] = value; });
  }
#pragma GCC unroll 1
  for (int p = 0; p < kM.rows; ++p, to += kM.rows * plane) {
    line_to_points<kM>([&](int j) RINGLET_INLINED { return half[p][j]; },
                       [&](int q, Vector value) RINGLET_INLINED { Store(value, Floats(), to + q * plane); });
  }
}

// Calls store(row, column, value) on the elements of M' X M, where X is read from planes.
template <const Matrix& kM, class Store>
HWY_INLINE void from_points(const float* from, int64_t plane, const Store& store) {
  Vector half[kM.rows][kM.cols];
#pragma GCC unroll 1
  for (int p = 0; p < kM.rows; ++p, from += kM.rows * plane) {
    line_from_points<kM>([&](int q) RINGLET_INLINED { return Load(Floats(), from + q * plane); },
                         [&](int j, Vector value) RINGLET_INLINED { half[p][j] = value; });
  }
#pragma GCC unroll 1
  for (int j = 0; j < kM.cols; ++j) {
    line_from_points<kM>([&](int p) RINGLET_INLINED { return half[p][j]; },
                         [&](int i, Vector value) RINGLET_INLINED { store(i, j, value); });
  }
}

// The channels of a tensor that one vector holds, from `first` on. Planes are whole vectors wide, but a tensor's pixel
// may end in the middle of a vector of 16.
class ChannelRun {
 public:
  HWY_INLINE ChannelRun(int64_t first, int64_t channels)
      : first_(first),
        stored_(std::min(pitch_of(channels) - first, kLanes)),
        real_(FirstN(Floats(), std::clamp<int64_t>(channels - first, 0, kLanes))) {}

  HWY_INLINE Vector load(const float* pixel) const { return read(Floats(), pixel); }
  HWY_INLINE Vector load(const uint8_t* pixel) const { return from_bytes(Floats(), read(Bytes(), pixel)); }

  // Leaves the padding zero, even where a NaN was multiplied by it.
  HWY_INLINE void store(Vector value, float* pixel, bool adds = false) const {
    value = IfThenElseZero(real_, value);
    write(adds ? Add(value, load(pixel)) : value, Floats(), pixel);
  }
  HWY_INLINE void store(Vector value, uint8_t* pixel) const { write(to_bytes(Floats(), value), Bytes(), pixel); }

 private:
  using Bytes = BytesOf<Floats>;
  static constexpr bool kAlwaysWhole = kLanes <= 8;  // Then they divide the pitch.

  template <class Tag>
  HWY_INLINE Vec<Tag> read(Tag tag, const TFromD<Tag>* pixel) const {
    return kAlwaysWhole ? LoadU(tag, pixel + first_) : MaskedLoad(FirstN(tag, stored_), tag, pixel + first_);
  }

  template <class Tag>
  HWY_INLINE void write(Vec<Tag> value, Tag tag, TFromD<Tag>* pixel) const {
    kAlwaysWhole ? StoreU(value, tag, pixel + first_) : BlendedStore(value, FirstN(tag, stored_), tag, pixel + first_);
  }

  int64_t first_;
  int64_t stored_;
  Mask<Floats> real_;
};

// Calls Stage<method>::run(arguments...): from a method at run time to the code that was compiled for it.
template <template <const Method&> class Stage, class... Arguments>
HWY_INLINE void run_stage(const Method& method, const Arguments&... arguments) {
  if (&method == &kF2x3) return Stage<kF2x3>::run(arguments...);
  if (&method == &kF4x3) return Stage<kF4x3>::run(arguments...);
  if (&method == &kF5x3) return Stage<kF5x3>::run(arguments...);
  Stage<kF4x5>::run(arguments...);
}

}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
