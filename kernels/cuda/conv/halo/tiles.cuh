// How narrow convolutions cut their images. A block takes one tile of the output at a time, and brings the input under
// it, halo included, to shared memory once. Every tap of the window is then that same memory at another offset.
#pragma once

#include "kernels/cuda/common/packed.cuh"

namespace ringlet::cuda::halo {

using Bf16 = __nv_bfloat16;
using Vector = Packet<uint32_t, 4>;  // Eight channels of a pixel: a row for ldmatrix.

constexpr int kVector = 8;      // Channels in a Vector, and rows that ldmatrix reads at a time.
constexpr int kFragment = 16;   // Filters, pixels or terms of a sum in a fragment.
constexpr int kTileWidth = 16;  // Output pixels.

// The warp's number. Through a shuffle the compiler knows it to be the same in every lane, and keeps it once a warp.
__device__ inline int uniform_warp() { return __shfl_sync(~0U, threadIdx.x / kWarpSize, 0); }

class Tiling {
 public:
  Tiling(const Images& out, int height)
      : tiles_({out.n, ceil_div(out.h, height), ceil_div(out.w, kTileWidth)}),
        count_(out.n * tiles_.height() * tiles_.width()),
        height_(height),
        image_height_(out.h) {}

  constexpr int count() const { return count_; }

  __device__ Pixel corner(int tile) const {
    const auto [image, down, across] = tiles_.pixel(tile);
    return {image, down * height_, across * kTileWidth};
  }

  // How many lines of the tile at this corner lie in the image.
  __device__ int lines(Pixel corner) const { return min(height_, image_height_ - corner.y); }

 private:
  PixelGrid tiles_;
  int count_;
  int height_;
  int image_height_;
};

// Where the input of a tile lies in shared memory, in Vectors: a plane for each eight channels, and in it the pixels
// line by line. Eight neighbours then fill every bank once, wherever they start, so ldmatrix has no conflict at any
// tap.
class Halo {
 public:
  struct Place {
    int y;
    int x;
    int plane;
    int index;
  };

  // The window moves across one pixel at a time. A pixel has `channels` elements.
  Halo(int tile_height, const Window& window, int64_t channels)
      : down_(vertical(window)),
        pad_across_(window.pad.w),
        taps_across_(window.size.w),
        planes_(ceil_div(channels, kVector)),
        width_(kTileWidth + window.size.w - 1),
        height_((tile_height - 1) * window.stride.h + window.size.h),
        plane_pitch_(skewed(height_ * width(), planes())) {}

  constexpr int planes() const { return planes_.value(); }
  constexpr int width() const { return width_.value(); }
  constexpr int height() const { return height_; }
  constexpr int count() const { return height_ * width() * planes(); }
  constexpr int size() const { return planes() * plane_pitch_; }  // With the gaps between planes.

  // The first pixel under the tile at `corner`. It may lie in the image's border.
  __device__ Pixel origin(Pixel corner) const { return {corner.image, down_.start(corner.y), corner.x - pad_across_}; }

  // The i-th Vector in the order of global memory.
  __device__ Place place(int i) const {
    const auto [_, pixel, plane, index] = place_in_line(i);
    const auto [y, x] = width_.divide(pixel);
    return {y, x, plane, index};
  }

  // The same, as if the first line went on for ever.
  __device__ Place place_in_line(int i) const {
    const auto [x, plane] = planes_.divide(i);
    return {0, x, plane, plane * plane_pitch_ + x};
  }

  // A window is this many Vectors, in the order of the weights. The i-th lies offset(i) after the window's corner.
  constexpr int terms() const { return down_.size * taps_across_.value() * planes(); }

  __device__ int offset(int i) const {
    const auto [tap, plane] = planes_.divide(min(i, terms() - 1));
    const auto [y, x] = taps_across_.divide(tap);
    return plane * plane_pitch_ + y * width() + x;
  }

  // From one output pixel's window to that of the pixel below.
  constexpr int line_step() const { return down_.stride * width(); }

 private:
  // Eight threads store together what lies together in global memory. This spreads it over all banks.
  static constexpr int skewed(int pixels, int planes) {
    const int skew = planes % 2 == 1 ? planes : std::max(kVector / planes, 1);
    return pixels + ((skew - pixels) & (kVector - 1));
  }

  WindowAxis down_;
  int pad_across_;
  Divisor taps_across_;
  Divisor planes_;
  Divisor width_;
  int height_;
  int plane_pitch_;
};

}  // namespace ringlet::cuda::halo
