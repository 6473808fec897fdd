// What becomes of the sums: out = max_pool(act(sum + old value)), with zeros in the padding. A lane has a square of
// 2 x 2 pixels with neighbouring channels, so it pools in its own registers, and eight lanes store a whole pixel.
#pragma once

#include "kernels/cuda/halo/sources.cuh"

namespace ringlet::cuda::halo {

// A lane's sums for one square, by line and by pair of channels. A Quad is the first channel's left and right pixel,
// and then the second's.
template <int kPairs>
using Square = Quad[2][kPairs];

struct Output {
  // With `winners`, `images` and `out` are pooled.
  Output(const Images& images, Slot out, View bias = {}, Act act = Act::none, View winners = {})
      : grid(images),
        data(const_cast<Bf16*>(elements_of<Bf16>(out.view))),
        bias(elements_of<Bf16>(bias)),
        winners(static_cast<uint8_t*>(winners.data)),
        channels(images.c),
        pitch(pitch_of(images.c)),
        accumulates(out.accumulates()),
        act(act) {}

  PixelGrid grid;
  Bf16* data;
  const Bf16* bias;
  uint8_t* winners;
  int channels;
  int pitch;
  bool accumulates;
  Act act;
};

// The Output as one lane sees it: kPairs pairs of channels.
template <int kPairs>
class LaneOutput {
 public:
  __device__ explicit LaneOutput(const Output& out) : out_(out), first_(threadIdx.x % kWarpSize / 4 * 2 * kPairs) {
    for (int i = 0; i < kPairs; ++i) {
      const int channel = first_ + 2 * i;
      real_[i] = (channel < out.channels ? 0xFFFF : 0) | (channel + 1 < out.channels ? 0xFFFF0000 : 0);
    }
    if (out.bias != nullptr && first_ < out.pitch) bias_ = *reinterpret_cast<const Pairs*>(out.bias + first_);
  }

  // The sums start as the bias.
  __device__ void start(Square<kPairs>& square) const {
    for (int i = 0; i < kPairs; ++i) {
      const float2 bias = __bfloat1622float2(pair(bias_[i]));
      square[0][i] = square[1][i] = {{bias.x, bias.x, bias.y, bias.y}};
    }
  }

  __device__ void store(const Square<kPairs>& square, Pixel corner) const {
#pragma unroll
    for (int place = 0; place < kPlaces; ++place) {
      const int at = index_of({corner.image, corner.y + place / 2, corner.x + place % 2});
      if (at < 0) continue;
      Pairs& to = *reinterpret_cast<Pairs*>(out_.data + at);
      Pairs values;
      if (out_.accumulates) {
        values = to;
        for (int i = 0; i < kPairs; ++i) values[i] = finished(rounded(square, place, i, pair(values[i])), i);
      } else {
        for (int i = 0; i < kPairs; ++i) values[i] = finished(rounded(square, place, i), i);
      }
      to = values;
    }
  }

  // Values are rounded before they are compared, so that the winner is the one that a separate max-pool would find.
  __device__ void store_maximum(const Square<kPairs>& square, Pixel corner) const {
    constexpr uint32_t kBoth = 0x10001;
    const int at = index_of({corner.image, corner.y >> 1, corner.x >> 1});
    if (at < 0) return;
    Pairs values;
    Packet<uint16_t, kPairs> winners;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      Pair best = rounded(square, 0, i);
      uint32_t winner = 0;
#pragma unroll
      for (int place = 1; place < kPlaces; ++place) {
        const Pair value = rounded(square, place, i);
        const uint32_t wins = __hgt2_mask(value, best) | __hneu2_mask(value, value);
        winner = (winner & ~wins) | (place * kBoth & wins);
        best = __hmax2_nan(best, value);
      }
      winner |= __hle2_mask(best, {0, 0}) & (out_.act == Act::relu ? kClosed * kBoth : 0);
      values[i] = finished(best, i);
      winners[i] = __byte_perm(winner, 0, 0x20);
    }
    *reinterpret_cast<Pairs*>(out_.data + at) = values;
    write_packet(reinterpret_cast<uint16_t*>(out_.winners + at), winners);
  }

 private:
  using Pair = __nv_bfloat162;
  using Pairs = Packet<uint32_t, kPairs>;
  static constexpr int kPlaces = 4;

  __device__ static Pair pair(uint32_t bits) { return same_bits<Pair>(bits); }

  __device__ static Pair rounded(const Square<kPairs>& square, int place, int i) {
    const Quad& sums = square[place / 2][i];
    return __floats2bfloat162_rn(sums[place % 2], sums[2 + place % 2]);
  }

  __device__ static Pair rounded(const Square<kPairs>& square, int place, int i, Pair old) {
    const Quad& sums = square[place / 2][i];
    return __floats2bfloat162_rn(sums[place % 2] + __low2float(old), sums[2 + place % 2] + __high2float(old));
  }

  // No activation is a ReLU at minus infinity. NaN passes through either.
  __device__ uint32_t finished(Pair value, int i) const {
    return same_bits<uint32_t>(__hmax2_nan(value, pair(out_.act == Act::relu ? 0 : 0xFF80FF80))) & real_[i];
  }

  // Of this lane's first channel in a pixel, or -1 if that is not stored.
  __device__ int index_of(Pixel pixel) const {
    const bool stored = pixel.y < out_.grid.height() && pixel.x < out_.grid.width() && first_ < out_.pitch;
    return stored ? out_.grid.row(pixel.image, pixel.y, pixel.x) * out_.pitch + first_ : -1;
  }

  const Output& out_;
  int first_;
  Pairs real_;  // Zeros for the padding.
  Pairs bias_{};
};

}  // namespace ringlet::cuda::halo
