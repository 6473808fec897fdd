// The matrices that a product can read. Most exist only as a rule for finding an element in a tensor; that is what
// makes a convolution an *implicit* GEMM. In each of them, neighbouring columns are neighbours in memory.
//
// An operand takes a row and a column apart separately, and at() joins the two with a few additions. One of them stays
// the same throughout the main loop, so the compiler takes it apart once; the other costs a few multiplications a tile.
#pragma once

#include "kernels/conv.h"
#include "kernels/cuda/common/quad.cuh"

namespace ringlet::cuda {

// Where an element is in the operand's view, or a row's or a column's part of that. One outside the matrix or in an
// image's border is not valid: it is zero, and must not be read. Offsets are unsigned so that those may wrap around.
struct Offset {
  unsigned elements;
  bool valid;
};

template <class T>
using Vector = Packet<T, kWidestAccess / sizeof(T)>;

// Whether every row of the view is made of aligned vectors.
inline bool has_whole_vectors(View view) {
  return view.pitch * size_of(view.type) % kWidestAccess == 0 &&
         reinterpret_cast<uintptr_t>(view.data) % kWidestAccess == 0;
}

// A matrix that is stored as one.
class Dense {
 public:
  explicit Dense(View stored) : view(stored), rows_(view.rows), cols_(view.cols), pitch_(view.pitch) {}

  __device__ Offset row(int i) const { return {i * pitch_, i < rows_}; }
  __device__ Offset col(int j) const { return {static_cast<unsigned>(j), j < cols_}; }
  __device__ static Offset at(Offset row, Offset col) { return {row.elements + col.elements, row.valid && col.valid}; }

  View view;

 private:
  int rows_;
  int cols_;
  unsigned pitch_;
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

  Patches(View images, const Images& in, const Window& window, const Images& positions)
      : view(images),
        in_(in),
        positions_(positions),
        down_(vertical(window)),
        across_(horizontal(window)),
        rows_(positions.pixels()),
        pixel_(view.pitch),
        window_line_(std::max<int64_t>(window.size.w, 1) * view.pitch),
        cols_(window.size.area() * view.pitch) {}

  __device__ Point row(int i) const { return window_at(positions_.pixel(i), i < rows_); }

  __device__ Point col(int j) const {
    const auto [y, in_line] = window_line_.divide(j);
    const unsigned lines_above = y * in_.width();
    return {lines_above * pixel_.value() + in_line, j < cols_ ? y : kNowhere, pixel_.divide(in_line).quotient};
  }

  __device__ Offset at(Point corner, Point tap) const {
    return {corner.offset + tap.offset,
            within(corner.y + tap.y, in_.height()) && within(corner.x + tap.x, in_.width())};
  }

  View view;

 protected:
  __device__ Point window_at(Pixel position, bool exists) const {
    const int top = down_.start(position.y);
    const int left = across_.start(position.x);
    const unsigned corner = in_.row(position.image, top, left);
    return {corner * pixel_.value(), exists ? top : kNowhere, left};
  }

 private:
  static constexpr int kNowhere = -(1 << 30);  // So far above the image that the border's test rejects it.

  PixelGrid in_;
  PixelGrid positions_;
  WindowAxis down_;
  WindowAxis across_;
  int rows_;
  Divisor pixel_;
  Divisor window_line_;
  int cols_;
};

// The patches in the order that a max-pool wants: the positions of one side x side square, and then of the next. The
// epilogue then finds each of the pool's windows in neighbouring rows. A side of 1 gives the usual order.
class PatchesBySquare : public Patches {
 public:
  PatchesBySquare(View images, const Conv& conv, const Images& squares, int side)
      : Patches(images, conv.in, conv.window, conv.unpooled()),
        squares_(squares),
        count_(squares.pixels()),
        side_(side),
        area_(side * side) {}

  __device__ Point row(int i) const {
    const auto [index, place] = area_.divide(i);
    const auto [y, x] = side_.divide(place);
    const Pixel square = squares_.pixel(index);
    return window_at({square.image, square.y * side_.value() + y, square.x * side_.value() + x}, index < count_);
  }

 private:
  PixelGrid squares_;
  int count_;
  Divisor side_;
  Divisor area_;
};

// The weights as the data gradient needs them: a row for each (tap y, tap x, stored filter) and a column for each input
// channel. The taps are those of one phase (see ../conv/phases.h): from `last` backwards, a stride apart.
class FlippedFilters : public Dense {
 public:
  FlippedFilters(View weights, const Conv& conv, Extent taps, Extent last)
      : Dense(weights),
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
    return {Dense::row(weight_row).elements, i < rows_ && filter < filters_};
  }

 private:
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

// Vectors need has_whole_vectors(). Single elements are for odd pitches and for first layers: with 1 or 3 channels it
// is then only the flattened window that is padded to whole tiles, from 25 or 27 to 32, and not every pixel to 8.
enum class Read { vectors, elements };

// One side of a product: a matrix from above, and how the main loop goes through it.
template <class Source, Sum kSumWay, Read kReadWay>
struct Operand {
  static constexpr Sum kSum = kSumWay;
  static constexpr Read kRead = kReadWay;

  Source source;

  template <class T>
  __device__ const T* data() const {
    return static_cast<const T*>(source.view.data);
  }

  __device__ Offset find(int row, int col) const { return source.at(source.row(row), source.col(col)); }

  // The elements of a row from `col` on.
  template <class T>
  __device__ Vector<T> load(int row, int col) const {
    Vector<T> vector{};
    if constexpr (kRead == Read::vectors) {
      const Offset from = find(row, col);
      if (from.valid) vector = *reinterpret_cast<const Vector<T>*>(data<T>() + from.elements);
    } else {
#pragma unroll
      for (int i = 0; i < Vector<T>::kSize; ++i) {
        const Offset from = find(row, col + i);
        if (from.valid) vector[i] = data<T>()[from.elements];
      }
    }
    return vector;
  }
};

}  // namespace ringlet::cuda
