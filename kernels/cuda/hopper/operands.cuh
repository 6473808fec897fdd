// The factors of a product, each seen as a matrix of 64 x 64 boxes that TMA fetches one at a time. They are all that
// tells a convolution's passes from a matmul. A source finds a row and a column of boxes apart, since one of the two
// stays the same throughout a task, and a single thread has to do the arithmetic between two steps.
#pragma once

#include "kernels/conv.h"
#include "kernels/cuda/hopper/ptx.cuh"
#include "kernels/cuda/hopper/tensor_maps.h"

namespace ringlet::cuda::hopper {

// In shared memory. The swizzle repeats every 8 rows, and both TMA and wgmma take its phase from the address.
constexpr int kSwizzleBytes = 8 * kRowBytes;

struct alignas(kSwizzleBytes) Box {
  uint16_t elements[kBox][kBox];
};

// Where a box begins along a dimension that runs through taps, each with a whole number of boxes.
struct InTap {
  int tap;
  int first;  // Channel or filter.
};

__device__ inline InTap in_tap(int box, Divisor boxes_per_tap) {
  const auto [tap, boxes] = boxes_per_tap.divide(box);
  return {tap, boxes * kBox};
}

// A matrix. With `taps`, that many rows of the view make one row: the weights, with a row for each filter.
class Dense {
 public:
  explicit Dense(View view, int64_t taps = 1)
      : map_(tiled_map(view, DType::bf16, taps)), boxes_per_tap_(boxes_for(view.cols)) {}

  __device__ const CUtensorMap& map() const { return map_; }

  __device__ static int row(int box) { return box * kBox; }
  __device__ InTap column(int box) const { return in_tap(box, boxes_per_tap_); }

  __device__ void load(int row, InTap column, const Delivery& delivery) const {
    tma_load_tiled(map_, column.first, column.tap, row, delivery);
  }

 private:
  CUtensorMap map_;
  Divisor boxes_per_tap_;
};

// A row for each position of a window over images, and a column for each tap and channel.
class Patches {
 public:
  struct Column {
    int tap_y;
    int tap_x;
    int channel;
  };

  Patches(View view, const Images& images, const Window& window, const Images& positions)
      : map_(im2col_map(view, images, window, positions)),
        positions_(positions),
        down_(vertical(window)),
        across_(horizontal(window)),
        taps_across_(window.size.w),
        boxes_per_tap_(boxes_for(images.c)) {}

  __device__ const CUtensorMap& map() const { return map_; }

  // The window's corner at the first position.
  __device__ Pixel row(int box) const {
    const Pixel first = positions_.pixel(box * kBox);
    return {first.image, down_.start(first.y), across_.start(first.x)};
  }

  __device__ Column column(int box) const {
    const auto [tap, channel] = in_tap(box, boxes_per_tap_);
    const auto [tap_y, tap_x] = taps_across_.divide(tap);
    return {tap_y, tap_x, channel};
  }

  __device__ void load(Pixel corner, Column column, const Delivery& delivery) const {
    tma_load_im2col(map_, corner, column.tap_y, column.tap_x, column.channel, delivery);
  }

 private:
  CUtensorMap map_;
  PixelGrid positions_;
  WindowAxis down_;
  WindowAxis across_;
  Divisor taps_across_;
  Divisor boxes_per_tap_;
};

// The weights for one phase of a data gradient: a row for each tap and filter, and a column for each channel. The
// phase has `taps` taps, a stride apart, and counts them backwards from `last_tap`.
class FlippedFilters {
 public:
  FlippedFilters(View weights, const Conv& conv, Extent taps, Extent last_tap)
      : map_(tiled_map(weights, DType::bf16, conv.window.size.area())),
        boxes_per_tap_(boxes_for(conv.filters)),
        taps_across_(taps.w),
        last_tap_(last_tap.h * conv.window.size.w + last_tap.w),
        y_step_(conv.window.stride.h * conv.window.size.w),
        x_step_(conv.window.stride.w) {}

  __device__ const CUtensorMap& map() const { return map_; }

  __device__ InTap row(int box) const {
    const auto [tap, filter] = in_tap(box, boxes_per_tap_);
    const auto [tap_y, tap_x] = taps_across_.divide(tap);
    return {last_tap_ - tap_y * y_step_ - tap_x * x_step_, filter};
  }

  __device__ static int column(int box) { return box * kBox; }

  __device__ void load(InTap row, int column, const Delivery& delivery) const {
    tma_load_tiled(map_, column, row.tap, row.first, delivery);
  }

 private:
  CUtensorMap map_;
  Divisor boxes_per_tap_;
  Divisor taps_across_;
  int last_tap_;
  int y_step_;
  int x_step_;
};

// Which way k runs through a source. The PTX ISA calls these K-major and MN-major.
enum class Sum { along_rows, down_columns };

// One side of a product. Its "lines" are the rows of A or the columns of B, and a step is 64 values of k.
template <class Source, Sum kSum>
struct Operand {
  static constexpr bool kTransposed = kSum == Sum::down_columns;
  static constexpr int kBytesPerK = kTransposed ? kRowBytes : size_of(DType::bf16);  // Within a box.

  Source source;

  __device__ auto lines(int box) const {
    if constexpr (kTransposed) {
      return source.column(box);
    } else {
      return source.row(box);
    }
  }

  // Starts a copy of one step of each of these lines().
  template <class Lines, int kBoxes>
  __device__ void load(const Lines (&lines)[kBoxes], int step, Box (&to)[kBoxes], Mbarrier& landed,
                       uint16_t multicast) const {
    if constexpr (kTransposed) {
      const auto row = source.row(step);
#pragma unroll
      for (int i = 0; i < kBoxes; ++i) source.load(row, lines[i], {&to[i], landed, multicast});
    } else {
      const auto column = source.column(step);
#pragma unroll
      for (int i = 0; i < kBoxes; ++i) source.load(lines[i], column, {&to[i], landed, multicast});
    }
  }

  // For wgmma: the first 16 values of k of the lines in one or more adjacent boxes. The stride leads from eight rows to
  // the next eight, and on into the next box. Lines that are columns need the leading offset to get there.
  __device__ static MatrixDescriptor descriptor(const Box* boxes) {
    constexpr int kUnused = 16;
    return MatrixDescriptor::of(boxes, kTransposed ? sizeof(Box) : kUnused, kSwizzleBytes);
  }
};

}  // namespace ringlet::cuda::hopper
