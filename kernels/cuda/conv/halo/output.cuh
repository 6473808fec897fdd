// What becomes of the sums: out = max_pool(act(sum + old value)), with zeros in the padding. A lane has a square of
// 2 x 2 pixels with neighbouring channels, so it pools in its own registers, and eight lanes store a whole pixel.
#pragma once

#include "kernels/cuda/conv/halo/sources.cuh"

namespace ringlet::cuda::halo {

// A warp has this many lines of a tile. Each lane has a square in every patch of 2 x 8 pixels.
constexpr int kWarpLines = kTileHeightStep;
constexpr int kPatchesAcross = kTileWidth / kVector;
constexpr int kPatches = kWarpLines / 2 * kPatchesAcross;

// A lane's sums for one square, by line and by pair of channels. A Quad is the first channel's left and right pixel,
// and then the second's.
template <int kPairs>
struct Square {  // No alias of the array, which crashes nvcc 12.8.
  Quad lines[2][kPairs];

  constexpr auto& operator[](int line) { return lines[line]; }
  constexpr const auto& operator[](int line) const { return lines[line]; }
};

struct Output {
  // With `winners`, `images` and `out` are pooled.
  Output(const Images& images, Slot out, View bias = {}, Act act = Act::none, View winners = {})
      : grid(images),
        data(const_cast<Bf16*>(elements_of<Bf16>(out.view))),
        bias(elements_of<Bf16>(bias)),
        winners(static_cast<uint8_t*>(winners.data)),
        channels(images.c),
        pitch(pitch_of(images.c)),
        line(images.w * pitch),
        accumulates(out.accumulates()),
        act(act) {}

  PixelGrid grid;
  Bf16* data;
  const Bf16* bias;
  uint8_t* winners;
  int channels;
  int pitch;
  int line;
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

  // What the sums start as, in every line.
  __device__ Quad bias(int i) const {
    const float2 bias = __bfloat1622float2(pair(bias_[i]));
    return {{bias.x, bias.x, bias.y, bias.y}};
  }

  // `corner` is the warp's first pixel.
  __device__ void store(const Square<kPairs> (&squares)[kPatches], Pixel corner) const {
    const Pixel first{corner.image, corner.y, corner.x + static_cast<int>(threadIdx.x % 4) * 2};
    if (out_.winners != nullptr) {
      for_each_pixel<1>({first.image, first.y >> 1, first.x >> 1},
                        [&](int patch, int, int at) { store_maximum(squares[patch], at); });
    } else if (out_.accumulates) {
      for_each_pixel<2>(first, [&](int patch, int place, int at) { store<true>(squares[patch], place, at); });
    } else {
      for_each_pixel<2>(first, [&](int patch, int place, int at) { store<false>(squares[patch], place, at); });
    }
  }

 private:
  using Pairs = Packet<uint32_t, kPairs>;

  __device__ static __nv_bfloat162 pair(uint32_t bits) { return same_bits<__nv_bfloat162>(bits); }

  // Calls visit(patch, place, index) for those of the lane's pixels that are stored. A square is kSide x kSide of them.
  template <int kSide, class Visit>
  __device__ void for_each_pixel(Pixel first, Visit visit) const {
    const int lines = out_.grid.height() - first.y;
    const int columns = first_ < out_.pitch ? out_.grid.width() - first.x : 0;
    const int start = out_.grid.row(first.image, first.y, first.x) * out_.pitch + first_;
#pragma unroll
    for (int patch = 0; patch < kPatches; ++patch) {
#pragma unroll
      for (int place = 0; place < kSide * kSide; ++place) {
        const int y = patch / kPatchesAcross * kSide + place / 2;
        const int x = patch % kPatchesAcross * 4 * kSide + place % 2;
        if (y < lines && x < columns) visit(patch, place, start + y * out_.line + x * out_.pitch);
      }
    }
  }

  template <bool kAccumulates>
  __device__ void store(const Square<kPairs>& square, int place, int at) const {
    Pairs& to = *reinterpret_cast<Pairs*>(out_.data + at);
    Pairs values = kAccumulates ? to : Pairs{};
    for (int i = 0; i < kPairs; ++i) {
      float2 sums = sums_at(square, place, i);
      if (kAccumulates) sums = {sums.x + __low2float(pair(values[i])), sums.y + __high2float(pair(values[i]))};
      values[i] = finished(__float22bfloat162_rn(sums), i);
    }
    to = values;
  }

  // Values are rounded before they are compared, so that the winner is the one that a separate max-pool would find.
  __device__ void store_maximum(const Square<kPairs>& square, int at) const {
    constexpr uint32_t kBoth = 0x10001;
    Pairs values;
    Packet<uint16_t, kPairs> winners;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      __nv_bfloat162 best = __float22bfloat162_rn(sums_at(square, 0, i));
      uint32_t winner = 0;
#pragma unroll
      for (int place = 1; place < 4; ++place) {
        const __nv_bfloat162 value = __float22bfloat162_rn(sums_at(square, place, i));
        const uint32_t wins = __hgt2_mask(value, best) | __hneu2_mask(value, value);
        winner = choose(wins, place * kBoth, winner);
        best = __hmax2_nan(best, value);
      }
      winner |= __hle2_mask(best, pair(0)) & (is_relu(out_.act) ? kClosed * kBoth : 0);
      values[i] = finished(best, i);
      winners[i] = __byte_perm(winner, 0, 0x20);
    }
    *reinterpret_cast<Pairs*>(out_.data + at) = values;
    write_packet(reinterpret_cast<uint16_t*>(out_.winners + at), winners);
  }

  __device__ static float2 sums_at(const Square<kPairs>& square, int place, int i) {
    const Quad& sums = square[place / 2][i];
    return {sums[place % 2], sums[2 + place % 2]};
  }

  // No activation is a ReLU at minus infinity. NaN passes through either.
  __device__ uint32_t finished(const __nv_bfloat162& value, int i) const {
    return same_bits<uint32_t>(__hmax2_nan(value, pair(is_relu(out_.act) ? 0 : 0xFF80FF80))) & real_[i];
  }

  const Output& out_;
  int first_;   // Channel.
  Pairs real_;  // Zeros for the padding.
  Pairs bias_{};
};

}  // namespace ringlet::cuda::halo
