// Where a consumer's sums go: through the epilogue, a strip at a time, or to the workspace if the sum is split.
#pragma once

#include "kernels/cuda/gemm/epilogue.cuh"
#include "kernels/cuda/hopper/schedule.h"
#include "kernels/cuda/hopper/tensor_maps.h"

namespace ringlet::cuda::hopper {

constexpr int kStripCols = 32;  // Wider strips would not fit beside the ring.
constexpr int kFragmentCols = 8;
constexpr int kStripFragments = kStripCols / kFragmentCols;

using OutputStrip = Strip<kStripCols>;

// A strip as it lies in a warp's registers. Nobody else reads partial sums, so they are stored just like that.
struct PartialStrip {
  Quad fragments[kStripFragments][kWarpSize];
};

class Output {
 public:
  // The product has `boxes_across` boxes of columns. Each `tap_width` columns of the result begin at a new box.
  Output(const Epilogue& epilogue, int64_t boxes_across, int64_t tap_width, int splits, void* workspace)
      : epilogue_(epilogue),
        tap_width_(tap_width),
        padded_tap_width_(round_up(tap_width, kBox)),
        strips_across_(boxes_across * kBox / kStripCols),
        strips_(ceil_div(epilogue.rows(), kStripRows) * strips_across_),
        splits_(splits),
        partials_(static_cast<PartialStrip*>(workspace)) {}

  static int64_t workspace_bytes(const Boxes& size, int splits) {
    return splits == 1 ? 0 : splits * size.down * size.across * kBox * kBox * size_of(DType::f32);
  }

  constexpr int strips() const { return strips_; }

  // One warp's 16 rows of a tile, from (top, left) of the product on.
  template <int kCount>
  __device__ void store(const float (&sums)[kCount], int split, int top, int left, OutputStrip& strip) const {
    constexpr int kStrips = kCount / (kStripFragments * kQuad);
    if (top >= epilogue_.rows()) return;
    const int wanted = min(kStrips, strips_across_ - left / kStripCols);

    if (splits_ > 1) {
      PartialStrip* const partials =
          partials_ + split * strips_ + top / kStripRows * strips_across_ + left / kStripCols;
#pragma unroll
      for (int s = 0; s < kStrips; ++s) {
        for (int f = 0; f < kStripFragments; ++f) {
          if (s < wanted) partials[s].fragments[f][threadIdx.x % kWarpSize] = fragment(sums, s, f);
        }
      }
      return;
    }

    // Registers cannot be indexed at run time. The inner loop picks them, which keeps the epilogue to one copy.
#pragma unroll 1
    for (int next = 0; next < wanted; ++next) {
#pragma unroll
      for (int s = 0; s < kStrips; ++s) {
        if (s != next) continue;
        for (int f = 0; f < kStripFragments; ++f) strip.put_fragment(f * kFragmentCols, fragment(sums, s, f));
      }
      finish(strip, top, left + next * kStripCols);
    }
  }

  // One warp adds up the splits of strip `index`, in order, and finishes it.
  __device__ void sum_splits(int index, OutputStrip& strip) const {
    Quad sums[kStripFragments] = {};
#pragma unroll 4
    for (int split = 0; split < splits_; ++split) {
      const PartialStrip& partial = partials_[split * strips_ + index];
      for (int f = 0; f < kStripFragments; ++f) sums[f] += Quad(partial.fragments[f][threadIdx.x % kWarpSize]);
    }
    for (int f = 0; f < kStripFragments; ++f) strip.put_fragment(f * kFragmentCols, sums[f]);
    finish(strip, index / strips_across_ * kStripRows, index % strips_across_ * kStripCols);
  }

 private:
  template <int kCount>
  __device__ static Quad fragment(const float (&sums)[kCount], int strip, int in_strip) {
    const int first = (strip * kStripFragments + in_strip) * kQuad;
    return {{sums[first], sums[first + 1], sums[first + 2], sums[first + 3]}};
  }

  __device__ void finish(OutputStrip& strip, int top, int left) const {
    const auto [tap, in_tap] = padded_tap_width_.divide(left);
    epilogue_.finish(strip, top, tap * tap_width_ + in_tap, (tap + 1) * tap_width_);
  }

  Epilogue epilogue_;
  int tap_width_;
  Divisor padded_tap_width_;
  int strips_across_;
  int strips_;
  int splits_;
  PartialStrip* partials_;
};

// The second launch of a split product.
void sum_splits(const Device& device, const Output& output);

}  // namespace ringlet::cuda::hopper
