// How a first layer's patches reach the tensor cores. A band is a run of output pixels, and a tap is one element of the
// flattened window.
//
//   fetch    the lines under a band are one range of global memory, which cp.async copies as it is
//   open     the block spreads them out with their border of zeros, so that no tap needs a test
//   gather   a warp copies 32 taps of 16 pixels from there, each at corner + tap, to where ldmatrix can read them
#pragma once

#include "kernels/cuda/gemm/mma.cuh"

namespace ringlet::cuda::first_layer {

using Bf16 = __nv_bfloat16;

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kVector = Vector<Bf16>::kSize;
constexpr int kTaps = kWarpSize;         // A warp gathers this many taps at a time,
constexpr int kPixels = kFragmentWidth;  // of this many pixels.

// One warp's piece of P(x), with a row for each tap. The padding puts neighbouring rows in different banks.
struct alignas(kWidestAccess) PatchTile {
  Bf16 values[kTaps][kPixels + kVector];

  // Taps from `first` on as the columns of a, for the forward pass.
  __device__ ptx::Fragment as_a(int first) const { return ptx::load_matrices_transposed(row_of_lane(first)); }

  // Taps from `first` on as the columns of b, for the weight gradient.
  __device__ ptx::Fragment as_b(int first) const { return ptx::load_matrices(row_of_lane(first)); }

  __device__ const Bf16* row_of_lane(int first) const {
    const unsigned lane = threadIdx.x % kWarpSize;
    return &values[first + lane / 16 * 8 + lane % 8][lane / 8 % 2 * kVector];
  }
};

// Lines are counted as if the images of the batch, each with its border, were one tall image. A band may so go on from
// one image to the next.
class Bands {
 public:
  // Where the windows of kPixels pixels start among the spread lines.
  using Corners = Packet<int, kPixels>;

  // `length` pixels make a band, at most one for each thread. If `pooled`, they come in the order of PatchesBySquare.
  Bands(const Conv& conv, bool pooled, int length)
      : length_(length),
        side_(pooled ? 2 : 1),
        area_(pooled ? kPoolArea : 1),
        squares_(pooled ? conv.out() : conv.unpooled()),
        pixels_((pooled ? conv.out() : conv.unpooled()).pixels() * area_.value()),
        down_(vertical(conv.window)),
        height_(conv.in.h),
        bordered_height_(conv.in.h + 2 * conv.window.pad.h),
        line_(conv.in.w * conv.in.c),
        border_(conv.window.pad.w * conv.in.c),
        step_(conv.window.stride.w * conv.in.c),
        window_line_(conv.window.size.w * conv.in.c),
        taps_(conv.window.size.area() * conv.in.c),
        elements_(conv.in.pixels() * conv.in.c),
        pitch_(spread_pitch()),
        fetched_size_(round_up(most_lines() * line_ + 2 * kSector, kBankRow)),
        spread_size_(round_up(most_lines() * pitch_, kBankRow)) {}

  constexpr int length() const { return length_; }
  constexpr int pixels() const { return pixels_; }
  constexpr int taps() const { return taps_; }

  // Of a block's shared memory: the corners, the fetched lines and the spread ones.
  constexpr int64_t bytes() const { return kThreads * sizeof(int) + (fetched_size_ + spread_size_) * sizeof(Bf16); }

  // Starts to bring the lines of the band from pixel `first` on, in whole sectors. The band before may still be in use.
  __device__ void fetch(std::byte* memory, const Bf16* x, int first) const {
    const Range range = range_of(first);
    for (int i = range.begin + threadIdx.x * kVector; i < range.end; i += kThreads * kVector) {
      Bf16* const to = fetched(memory) + (i - range.begin);
      if (i + kVector <= elements_) {
        ptx::copy_async(to, x + i, true);
      } else {
        for (int j = 0; i + j < elements_; ++j) to[j] = x[i + j];
      }
    }
  }

  // Waits for all of the block's copies, and makes the fetched band the one that is gathered from.
  __device__ void open(std::byte* memory, int first) const {
    ptx::commit_copies();
    ptx::wait_for_copies<0>();
    __syncthreads();

    const Range range = range_of(first);
    for (int line = range.top + threadIdx.x / kWarpSize; line < range.bottom; line += kWarps) {
      const int start = elements_above(line);
      const int count = elements_above(line + 1) - start;  // None in the border.
      const Bf16* const from = fetched(memory) + (start - range.begin);
      Bf16* const to = spread(memory) + (line - range.top) * pitch_;
#pragma unroll 4
      for (int i = threadIdx.x % kWarpSize; i < line_ + 2 * border_; i += kWarpSize) {
        to[i] = within(i - border_, count) ? from[i - border_] : Bf16{};
      }
    }
    const Place place = place_of(min(first + static_cast<int>(threadIdx.x), last_of(first)));
    reinterpret_cast<int*>(memory)[threadIdx.x] = (place.line - range.top) * pitch_ + place.element;
    __syncthreads();
  }

  // From pixel `first` of the open band on. Those past the end of the batch repeat its last.
  __device__ static Corners corners(const std::byte* memory, int first) {
    return reinterpret_cast<const Corners*>(memory)[first / kPixels];
  }

  // By a whole warp, in which each lane takes a tap. Those past the end of the window are zeros.
  __device__ void gather(std::byte* memory, const Corners& corners, int first_tap, PatchTile& tile) const {
    const int lane = threadIdx.x % kWarpSize;
    const auto [y, in_line] = window_line_.divide(first_tap + lane);
    const Bf16* const tap = spread(memory) + (y * pitch_ + in_line);
    Vector<Bf16> vectors[kPixels / kVector] = {};
    if (first_tap + lane < taps_) {
#pragma unroll
      for (int i = 0; i < kPixels; ++i) vectors[i / kVector][i % kVector] = tap[corners[i]];
    }
    __syncwarp();  // The tile's last contents have been read.
#pragma unroll
    for (int i = 0; i < kPixels / kVector; ++i) reinterpret_cast<Vector<Bf16>*>(tile.values[lane])[i] = vectors[i];
    __syncwarp();
  }

 private:
  static constexpr int kSector = 32 / sizeof(Bf16);
  static constexpr int kBankRow = 128 / sizeof(Bf16);  // Elements that fill every bank once.

  // A window's corner.
  struct Place {
    int line;
    int element;
  };

  // Lines [top, bottom) of the tall image, and the sectors that hold them: elements [begin, end) of x.
  struct Range {
    int top;
    int bottom;
    int begin;
    int end;
  };

  // Each line of a window starts in the bank after the last that the line above can reach. Neighbouring taps then lie
  // in different banks wherever the window is.
  constexpr int spread_pitch() const {
    const int skew = (window_line_.value() / 2 + 1) * 2 % kBankRow;
    return round_up(std::max(line_ + 2 * border_ - skew, 0), kBankRow) + skew;
  }

  // Under any band: its first row of squares, a step for each further row, and a gap for each further image.
  constexpr int64_t most_lines() const {
    const int64_t row = squares_.width() * area_.value();
    const int64_t step = side_.value() * down_.stride;
    const int64_t gap = std::max<int64_t>(bordered_height_.value() - squares_.height() * step, 0);
    return step - down_.stride + down_.size + ceil_div(length_ - 1, row) * step +
           ceil_div(length_ - 1, row * squares_.height()) * gap;
  }

  __device__ static Bf16* fetched(std::byte* memory) {
    return reinterpret_cast<Bf16*>(memory + kThreads * sizeof(int));
  }
  __device__ Bf16* spread(std::byte* memory) const { return fetched(memory) + fetched_size_; }
  __device__ int last_of(int first) const { return min(first + length_, pixels_) - 1; }

  __device__ Place place_of(int pixel) const {
    const auto [index, in_square] = area_.divide(pixel);
    const auto [y, x] = side_.divide(in_square);
    const Pixel square = squares_.pixel(index);
    return {square.image * bordered_height_.value() + (square.y * side_.value() + y) * down_.stride,
            (square.x * side_.value() + x) * step_};
  }

  __device__ int elements_above(int line) const {
    const auto [image, y] = bordered_height_.divide(line);
    return (image * height_ + min(max(y - down_.pad, 0), height_)) * line_;
  }

  __device__ Range range_of(int first) const {
    const int top = place_of(first).line;
    const int bottom = place_of(last_of(first)).line + down_.size;
    return {top, bottom, elements_above(top) & -kSector, (elements_above(bottom) + kSector - 1) & -kSector};
  }

  int length_;
  Divisor side_;
  Divisor area_;
  PixelGrid squares_;
  int pixels_;
  WindowAxis down_;
  int height_;
  Divisor bordered_height_;
  int line_;  // This and the rest count elements.
  int border_;
  int step_;
  Divisor window_line_;
  int taps_;
  int elements_;
  int pitch_;
  int64_t fetched_size_;
  int64_t spread_size_;
};

}  // namespace ringlet::cuda::first_layer
