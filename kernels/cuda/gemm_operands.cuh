// The matrices that a product can read. Most exist only as a rule for finding an element in a tensor; that is what
// makes a convolution an *implicit* GEMM. In each of them, neighbouring columns are neighbours in memory.
//
// An operand takes a row and a column apart separately, and at() joins the two with a few additions. One of them stays
// the same throughout the main loop, so the compiler takes it apart once; the other costs a few multiplications a tile.
#pragma once

#include "kernels/cuda/quad.cuh"

namespace ringlet::cuda {

// Where an element is. One outside the matrix or in an image's border is zero, and must not be read.
struct Address {
  const float* pointer;
  bool valid;
};

// A row's or a column's part of an Address. Offsets are unsigned so that invalid ones may wrap around.
struct Offset {
  unsigned elements;
  bool valid;
};

// Whether every quad of the view can be read with one instruction.
inline bool has_whole_quads(View view) { return view.pitch % kQuad == 0 && is_quad_aligned(view.row()); }

// A matrix that is stored as one.
class Dense {
 public:
  explicit Dense(View view) : matrix_(view) {}

  __device__ Offset row(int i) const { return {static_cast<unsigned>(i) * matrix_.pitch, i < matrix_.rows}; }
  __device__ Offset col(int j) const { return {static_cast<unsigned>(j), j < matrix_.cols}; }
  __device__ Address at(Offset row, Offset col) const {
    return {matrix_.data + (row.elements + col.elements), row.valid && col.valid};
  }

 private:
  Matrix matrix_;
};

// The im2col matrix: a row for each position of a window over the images, and a column for each element under the
// window, in the order (y, x, stored channel) that the weights have too.
class Patches {
 public:
  // The window's corner in the image, or an element's place in the window.
  struct Point {
    unsigned offset;
    int y;
    int x;
  };

  Patches(View view, const Images& in, const Window& window, const Images& positions)
      : matrix_(view),
        in_(in),
        positions_(positions),
        down_(vertical(window)),
        across_(horizontal(window)),
        rows_(positions.pixels()),
        pixel_(view.pitch),
        window_line_(std::max<int64_t>(window.size.w, 1) * view.pitch),
        cols_(window.size.area() * view.pitch) {}

  __device__ Point row(int i) const {
    const Pixel position = positions_.pixel(i);
    const int top = down_.start(position.y);
    const int left = across_.start(position.x);
    const unsigned corner = in_.row(position.image, top, left);
    return {corner * matrix_.pitch, i < rows_ ? top : kNowhere, left};
  }

  __device__ Point col(int j) const {
    const auto [y, in_line] = window_line_.divide(j);
    const unsigned lines_above = y * in_.width();
    return {lines_above * matrix_.pitch + in_line, j < cols_ ? y : kNowhere, pixel_.divide(in_line).quotient};
  }

  __device__ Address at(Point corner, Point tap) const {
    return {matrix_.data + (corner.offset + tap.offset),
            within(corner.y + tap.y, in_.height()) && within(corner.x + tap.x, in_.width())};
  }

 private:
  static constexpr int kNowhere = -(1 << 30);  // So far above the image that the border's test rejects it.

  Matrix matrix_;
  PixelGrid in_;
  PixelGrid positions_;
  WindowAxis down_;
  WindowAxis across_;
  int rows_;
  Divisor pixel_;
  Divisor window_line_;
  int cols_;
};

// The weights as the data gradient needs them: a row for each (tap y, tap x, stored filter) and a column for each input
// channel. The taps are those of one phase (see conv_passes.cu): from `last` backwards, a stride apart.
class FlippedFilters {
 public:
  FlippedFilters(View weights, const Conv& conv, Extent taps, Extent last)
      : weights_(weights),
        stored_filters_(pitch_of(conv.filters)),
        taps_across_(std::max<int64_t>(taps.w, 1)),
        rows_(taps.area() * pitch_of(conv.filters)),
        filters_(conv.filters),
        filter_size_(conv.window.size.area()),
        last_tap_(last.h * conv.window.size.w + last.w),
        step_y_(conv.window.stride.h * conv.window.size.w),
        step_x_(conv.window.stride.w) {}

  __device__ Offset row(int i) const {
    const auto [tap, filter] = stored_filters_.divide(i);
    const auto [y, x] = taps_across_.divide(tap);
    const int weight_row = filter * filter_size_ + last_tap_ - y * step_y_ - x * step_x_;
    return {weights_.row(weight_row).elements, i < rows_ && filter < filters_};
  }
  __device__ Offset col(int j) const { return weights_.col(j); }
  __device__ Address at(Offset row, Offset col) const { return weights_.at(row, col); }

 private:
  Dense weights_;
  Divisor stored_filters_;
  Divisor taps_across_;
  int rows_;
  int filters_;
  int filter_size_;  // This and the rest count rows of the weights' view.
  int last_tap_;
  int step_y_;
  int step_x_;
};

// Which way the product's sum runs through an operand. a[m, k] is summed along its rows, b[k, n] down its columns.
enum class Sum { along_rows, down_columns };

// Whole quads need has_whole_quads(). Single elements are for images of 1 to 3 channels and for odd pitches.
enum class Read { quads, elements };

// One side of a product: a matrix from above, and how the main loop goes through it.
template <class Source, Sum kSumWay, Read kRead>
struct Operand {
  static constexpr Sum kSum = kSumWay;

  Source source;

  __device__ Quad load(int row, int col) const {
    Quad quad{};
    if constexpr (kRead == Read::quads) {
      const Address address = source.at(source.row(row), source.col(col));
      if (address.valid) quad = *reinterpret_cast<const Quad*>(address.pointer);
    } else {
      for (int i = 0; i < kQuad; ++i) {
        const Address address = source.at(source.row(row), source.col(col + i));
        if (address.valid) quad[i] = *address.pointer;
      }
    }
    return quad;
  }
};

}  // namespace ringlet::cuda
