// The three ways to fill a Halo. Each has size() Vectors of shared memory, and two steps that a whole block takes:
//
//   fetch   starts to copy what a tile needs from global memory, while the tile before is still being multiplied
//   open    once that has landed, makes the Halo from it and returns where it is
//
// `turn` is 0 and 1 for tile after tile.
#pragma once

#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/conv/halo/passes.h"
#include "kernels/cuda/conv/halo/tiles.cuh"

namespace ringlet::cuda::halo {

// A winner with this bit is no place of its window, so its gradient goes nowhere. It stands for a closed ReLU.
constexpr uint32_t kClosed = 4;

template <class T>
const T* elements_of(View view) {
  if (view) require_indexable(view, DType::bf16);
  return static_cast<const T*>(view.data);
}

// Images whose pixels are whole Vectors. They land where they are used, so there are two Halos that take turns.
// A gradient may come with the output of a ReLU, which opening then undoes.
class Pixels {
 public:
  Pixels(int tile_height, const Window& window, const Images& images, View view, Act undone = Act::none, View y = {})
      : halo(tile_height, window, images.c),
        grid_(images),
        data_(elements_of<Vector>(view)),
        relu_y_(elements_of<Vector>(y)),
        gated_(is_relu(undone)) {}

  constexpr int size() const { return (gated_ ? 3 : 2) * halo.size(); }

  __device__ void fetch(Vector* memory, int turn, Pixel corner) const {
    const auto [image, top, left] = halo.origin(corner);
#pragma unroll 1
    for (int i = threadIdx.x; i < halo.count(); i += blockDim.x) {
      const auto [y, x, plane, index] = halo.place(i);
      const bool inside = within(top + y, grid_.height()) && within(left + x, grid_.width());
      const int from = grid_.row(image, top + y, left + x) * halo.planes() + plane;
      ptx::copy_async(memory + (turn * halo.size() + index), data_ + from, inside);
      if (gated_) ptx::copy_async(memory + (2 * halo.size() + index), relu_y_ + from, inside);
    }
  }

  __device__ const Vector* open(Vector* memory, int turn, Pixel /*corner*/) const {
    Vector* const tile = memory + turn * halo.size();
#pragma unroll 2
    for (int i = threadIdx.x; gated_ && i < halo.count(); i += blockDim.x) {
      const int index = halo.place(i).index;
      const Vector y = memory[2 * halo.size() + index];
      Vector gradient = tile[index];
      for (int j = 0; j < Vector::kSize; ++j) gradient[j] &= not_at_most<Bf16>(y[j], 0);
      tile[index] = gradient;
    }
    return tile;
  }

  Halo halo;

 private:
  PixelGrid grid_;
  const Vector* data_;
  const Vector* relu_y_;
  bool gated_;
};

// The gradient in front of a 2 x 2 max-pool, which so never exists in global memory. The pooled gradient and the
// winners land, at under half its size, and opening hands each value to the pixel that won.
class Unpooled {
 public:
  Unpooled(int tile_height, const Window& window, const Images& pooled, View dy, View winners)
      : halo(tile_height, window, pooled.c),
        grid_(pooled),
        dy_(elements_of<Vector>(dy)),
        winners_(static_cast<const Winners*>(winners.data)),
        lines_(squares_over(halo.height(), window.pad.h)),
        line_(squares_over(halo.width(), window.pad.w) * halo.planes()),
        padded_line_(round_up(halo.width() * halo.planes(), kVector)) {}

  constexpr int size() const { return halo.size() + landed() + static_cast<int>(ceil_div(landed(), 2)); }

  __device__ void fetch(Vector* memory, int /*turn*/, Pixel corner) const {
    const auto [image, top, left] = halo.origin(corner);
#pragma unroll 1
    for (int i = threadIdx.x; i < landed(); i += blockDim.x) {
      const auto [down, in_line] = line_.divide(i);
      const int y = (top >> 1) + down;
      const int along = (left >> 1) * halo.planes() + in_line;
      const bool inside = within(y, grid_.height()) && within(along, grid_.width() * halo.planes());
      const int from = grid_.row(image, y, 0) * halo.planes() + along;
      ptx::copy_async(landed_dy(memory) + i, dy_ + from, inside);
      ptx::copy_half_async(landed_winners(memory) + i, winners_ + from, inside);
    }
  }

  // A thread makes the two Vectors that one square has in a column. The eight that store together stay in one line.
  __device__ const Vector* open(Vector* memory, int /*turn*/, Pixel corner) const {
    const auto [image, top, left] = halo.origin(corner);
#pragma unroll 1
    for (int i = threadIdx.x; i < lines_ * padded_line_.value(); i += blockDim.x) {
      const auto [down, in_line] = padded_line_.divide(i);
      const auto [_, x, plane, index] = halo.place_in_line(in_line);
      if (x >= halo.width()) continue;
      const int column = x + (left & 1);
      const int square = down * line_.value() + (column >> 1) * halo.planes() + plane;
      const Vector dy = landed_dy(memory)[square];
      const Winners winners = landed_winners(memory)[square];
      const int y = 2 * down - (top & 1);
      Vector* const to = memory + (index + y * halo.width());
      if (y >= 0) to[0] = won_by(column & 1, winners, dy);
      if (y + 1 < halo.height()) to[halo.width()] = won_by(2 + (column & 1), winners, dy);
    }
    return memory;
  }

  Halo halo;

 private:
  using Winners = Packet<uint32_t, 2>;  // A byte for each channel of a Vector.

  // Tiles start at even pixels, so an odd padding makes the halo start in the middle of a square.
  static constexpr int squares_over(int pixels, int64_t pad) { return ceil_div(pixels + (pad & 1), 2); }

  // dy where `place` won, and zero elsewhere. Subtracting leaves a byte's top bit set only if it takes nothing away.
  __device__ static Vector won_by(uint32_t place, Winners winners, Vector dy) {
    for (int i = 0; i < Winners::kSize; ++i) {
      const uint32_t won = 0x80808080 - (winners[i] ^ place * 0x01010101);
      dy[2 * i] &= ptx::top_bits_as_masks<0>(won);
      dy[2 * i + 1] &= ptx::top_bits_as_masks<2>(won);
    }
    return dy;
  }

  constexpr int landed() const { return lines_ * line_.value(); }
  __device__ Vector* landed_dy(Vector* memory) const { return memory + halo.size(); }
  __device__ Winners* landed_winners(Vector* memory) const {
    return reinterpret_cast<Winners*>(landed_dy(memory) + landed());
  }

  PixelGrid grid_;
  const Vector* dy_;
  const Winners* winners_;
  int lines_;  // Of squares.
  Divisor line_;
  Divisor padded_line_;  // Of the Halo.
};

// Grey and colour images, whose pixels are narrower than a Vector. Their lines land as they are, and opening gives each
// output column a wide pixel: all that one line of its window covers. What remains is a window one pixel wide.
class Lines {
 public:
  Lines(int tile_height, const Window& window, const Images& images, View view)
      : halo(tile_height, {{window.size.h, 1}, {window.stride.h, 1}, {window.pad.h, 0}}, window.size.w * images.c),
        data_(elements_of<Bf16>(view)),
        height_(images.h),
        elements_(images.pixels() * images.c),
        line_(images.w * images.c),
        border_(window.pad.w * images.c),
        step_(window.stride.w * images.c),
        window_line_(window.size.w * images.c),
        pitch_(landed_pitch()) {}

  constexpr int size() const { return halo.size() + landed(); }

  // Whole sectors, each from the line that its last element belongs to.
  __device__ void fetch(Vector* memory, int /*turn*/, Pixel corner) const {
    const int top = halo.origin(corner).y;
    const int start = start_of(corner);
    const int shift = start & (kSector - 1);
#pragma unroll 1
    for (int i = threadIdx.x; i < landed(); i += blockDim.x) {
      const int y = pitch_.divide((i * kVector | (kSector - 1)) - shift).quotient;
      const int from = start - shift + i * kVector + y * (line_ - pitch_.value());
      const bool inside = within(top + y, height_) && within(from, elements_);
      ptx::copy_bytes_async(memory + (halo.size() + i), data_ + from,
                            inside ? min(elements_ - from, kVector) * sizeof(Bf16) : 0);
    }
  }

  // A thread makes the same two elements of every line, so it decides only once whether they are zeros.
  __device__ const Vector* open(Vector* memory, int /*turn*/, Pixel corner) const {
    const auto* const lines =
        reinterpret_cast<const uint16_t*>(memory + halo.size()) + (start_of(corner) & (kSector - 1));
#pragma unroll 1
    for (unsigned word = threadIdx.x; word < kTileWidth * halo.planes() * Vector::kSize; word += blockDim.x) {
      const auto [_, x, plane, index] = halo.place_in_line(word / Vector::kSize);
      const int tap = plane * kVector + word % Vector::kSize * 2;
      const auto exists = [&](int t) {
        return t < window_line_ && within((corner.x + x) * step_ - border_ + t, line_);
      };
      const uint32_t mask = (exists(tap) ? 0xFFFF : 0) | (exists(tap + 1) ? 0xFFFF0000 : 0);
      const uint16_t* from = lines + (x * step_ + min(tap, window_line_ - 1));
      uint32_t* to = &memory[index][word % Vector::kSize];
      int lines_left = halo.height();
#pragma unroll 1
      for (; lines_left >= kLinesAtOnce; lines_left -= kLinesAtOnce) spread<kLinesAtOnce>(from, mask, to);
#pragma unroll 1
      for (; lines_left > 0; --lines_left) spread<1>(from, mask, to);
    }
    return memory;
  }

  Halo halo;

 private:
  static constexpr int kSector = 32 / sizeof(Bf16);
  static constexpr int kLinesAtOnce = 6;

  // Takes a pair of elements from each of the next kLines lines. All reads come first, so that they overlap.
  template <int kLines>
  __device__ void spread(const uint16_t*& from, uint32_t mask, uint32_t*& to) const {
    uint32_t pairs[kLines];
    for (int i = 0; i < kLines; ++i, from += pitch_.value()) pairs[i] = __byte_perm(from[0], from[1], 0x5410) & mask;
    for (int i = 0; i < kLines; ++i, to += kTileWidth * Vector::kSize) *to = pairs[i];
  }

  // Lines land this many elements apart: far enough to share no sector, and aligned as they are in global memory.
  constexpr int landed_pitch() const {
    const int least = (kTileWidth - 1) * step_ + window_line_ + kSector - 1;
    return least + ((line_ - least) & (kSector - 1));
  }

  constexpr int landed() const { return round_up(halo.height() * pitch_.value() + 1, kSector) / kVector; }

  // The first element under a tile.
  __device__ int start_of(Pixel corner) const {
    return (corner.image * height_ + halo.origin(corner).y) * line_ + corner.x * step_ - border_;
  }

  const Bf16* data_;
  int height_;
  int elements_;
  int line_;  // This and the rest count elements.
  int border_;
  int step_;
  int window_line_;
  Divisor pitch_;
};

// These call use(source_for), where source_for(height of a tile) makes the source of a layer's x, or of its dz.
template <class Use>
auto with_input(const Conv& conv, View x, Use use) {
  if (is_first_layer(conv)) return use([&](int height) { return Lines(height, conv.window, conv.in, x); });
  return use([&](int height) { return Pixels(height, conv.window, conv.in, x); });
}

template <class Use>
auto with_gradient(const Conv& conv, const Window& window, const OutputGradient& from, Use use) {
  if (conv.pools()) return use([&](int height) { return Unpooled(height, window, conv.out(), from.dy, from.winners); });
  return use([&](int height) { return Pixels(height, window, conv.out(), from.dy, conv.act, from.y); });
}

// Until all that the block has fetched has landed, and every warp has finished with the tile before.
__device__ inline void wait_for_tile() {
  ptx::commit_copies();
  ptx::wait_for_copies<0>();
  __syncthreads();
}

}  // namespace ringlet::cuda::halo
