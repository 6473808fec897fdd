// The weights in shared memory, where they stay while a block works through its tiles, and the three ways to get them
// there. "Filter" here means an output channel of the pass, which for the data gradient is a channel of x.
#pragma once

#include "kernels/cuda/conv/halo/sources.cuh"

namespace ringlet::cuda::halo {

// One term of the window, for kFilters filters. A tensor core gives each lane rows lane / 4, 8 further down, and so on.
// The filters are dealt to the rows so that these are neighbours in memory, and a lane can store them as they are.
template <int kFilters>
struct Term {
  static constexpr int kOfLane = kFilters / kVector;

  Vector rows[kFilters + 1];  // The odd length spreads a filter's terms over the banks.

  __device__ Vector& of_filter(unsigned filter) { return rows[filter % kOfLane * kVector + filter / kOfLane]; }
};

// A product takes two terms at a time. If there is one to spare, its weights are zeros.
constexpr int padded_terms(const Halo& halo) { return (halo.terms() + 1) / 2 * 2; }

// For Pixels, going forward: a copy.
class Filters {
 public:
  Filters(const Conv& conv, View w) : data_(elements_of<Vector>(w)), count_(conv.filters) {}

  template <int kThreads, int kFilters>
  __device__ void load(const Halo& halo, Term<kFilters>* terms) const {
#pragma unroll 1
    for (int filter = threadIdx.x / kWarpSize; filter < kFilters; filter += kThreads / kWarpSize) {
      for (int i = threadIdx.x % kWarpSize; i < padded_terms(halo); i += kWarpSize) {
        ptx::copy_async(&terms[i].of_filter(filter), data_ + (filter * halo.terms() + i),
                        filter < count_ && i < halo.terms());
      }
    }
  }

 private:
  const Vector* data_;
  int count_;
};

// For Lines: each line of a filter is filled up to whole Vectors. They start at any address, so this goes by element.
class LineFilters {
 public:
  LineFilters(const Conv& conv, View w)
      : data_(elements_of<uint16_t>(w)),
        count_(conv.filters),
        size_(conv.window.size.area() * conv.in.c),
        line_(conv.window.size.w * conv.in.c) {}

  // A warp clears its own filters, and then its lanes take the elements in the order of memory.
  template <int kThreads, int kFilters>
  __device__ void load(const Halo& halo, Term<kFilters>* terms) const {
    constexpr int kWarps = kThreads / kWarpSize;
    const int warp = threadIdx.x / kWarpSize;
#pragma unroll 1
    for (int i = threadIdx.x % kWarpSize; i < padded_terms(halo); i += kWarpSize) {
#pragma unroll
      for (int first = 0; first < kFilters; first += kWarps) terms[i].of_filter(first + warp) = {};
    }
    __syncwarp();
#pragma unroll 1
    for (int i = threadIdx.x % kWarpSize; i < size_; i += kWarpSize) {
      const auto [line, tap] = line_.divide(i);
      Term<kFilters>& term = terms[line * halo.planes() + tap / kVector];
#pragma unroll
      for (int first = 0; first < kFilters; first += kWarps) {
        const int filter = first + warp;
        reinterpret_cast<uint16_t*>(&term.of_filter(filter))[tap % kVector] =
            filter < count_ ? data_[filter * size_ + i] : 0;
      }
    }
  }

 private:
  const uint16_t* data_;
  int count_;
  int size_;  // Of a filter. This and the next count elements.
  Divisor line_;
};

// For the data gradient: the taps in reverse, and filters and channels change places. A warp transposes a term at a
// time, in which each lane takes its own channels of two of the layer's filters.
class FlippedFilters {
 public:
  FlippedFilters(const Conv& conv, View w)
      : data_(elements_of<Bf16>(w)),
        count_(conv.filters),
        taps_(conv.window.size.area()),
        pitch_(pitch_of(conv.in.c)),
        planes_(ceil_div(conv.filters, kVector)) {}

  template <int kThreads, int kFilters>
  __device__ void load(const Halo& halo, Term<kFilters>* terms) const {
    using Pairs = Packet<uint32_t, kFilters / kFragment>;
    const unsigned lane = threadIdx.x % kWarpSize;
    const int channel = lane / 4 * Term<kFilters>::kOfLane;
    const auto read = [&](int filter, int tap) {
      const bool exists = filter < count_ && tap >= 0 && channel < pitch_;
      return exists ? *reinterpret_cast<const Pairs*>(data_ + ((filter * taps_ + tap) * pitch_ + channel)) : Pairs{};
    };
#pragma unroll 8
    for (int i = threadIdx.x / kWarpSize; i < padded_terms(halo); i += kThreads / kWarpSize) {
      const auto [tap, plane] = planes_.divide(i);
      const Pairs first = read(plane * kVector + lane % 4 * 2, taps_ - 1 - tap);
      const Pairs second = read(plane * kVector + lane % 4 * 2 + 1, taps_ - 1 - tap);
      for (int j = 0; j < Pairs::kSize; ++j) {
        terms[i].rows[j * kFragment + lane / 4][lane % 4] = __byte_perm(first[j], second[j], 0x5410);
        terms[i].rows[j * kFragment + kVector + lane / 4][lane % 4] = __byte_perm(first[j], second[j], 0x7632);
      }
    }
  }

 private:
  const Bf16* data_;
  int count_;
  int taps_;
  int pitch_;
  Divisor planes_;
};

}  // namespace ringlet::cuda::halo
