// What becomes of a product's sums: out = act(sum + bias + old value), with zeros in the padding.
#pragma once

#include "kernels/cuda/quad.cuh"

namespace ringlet::cuda {

class Epilogue {
 public:
  // What all rows have in common at four neighbouring columns.
  struct Columns {
    int first;
    int stored;  // How many columns the output has from `first` on.
    Quad bias;
    QuadOf<bool> padding;
  };

  explicit Epilogue(Slot out, View bias = {}, Act act = Act::none)
      : out_(out),
        bias_(bias),
        act_(act),
        pitch_(out.view.pitch),
        rows_(out_.rows),
        width_(out_.pitch),
        image_step_(out_.pitch) {}

  // For a weight gradient, where one row of the product is a whole filter: `count` rows of the view, end to end.
  Epilogue& join_rows(int64_t count) {
    rows_ /= count;
    width_ *= count;
    image_step_ = width_;
    return *this;
  }

  // For a strided data gradient, whose rows go to every stride-th pixel of `images`, starting at `first`.
  Epilogue& spread_rows(const Images& rows, const Images& images, Extent first, Extent stride) {
    grid_ = PixelGrid(rows);
    rows_ = rows.pixels();
    origin_ = images.pixel(0, first.h, first.w) * out_.pitch;
    image_step_ = images.h * images.w * out_.pitch;
    y_step_ = stride.h * images.w * out_.pitch;
    x_step_ = stride.w * out_.pitch;
    return *this;
  }

  constexpr int rows() const { return rows_; }
  constexpr int width() const { return width_; }  // Padding included.

  __device__ Columns columns(int first) const {
    Columns columns{first, width_ - first, {}, {}};
    if (bias_) columns.bias = load_quad(bias_.at(0, first), bias_.cols - first);
    for (int i = 0; i < kQuad; ++i) columns.padding[i] = pitch_.divide(first + i).remainder >= out_.cols;
    return columns;
  }

  __device__ float* row(int index) const {
    const Pixel pixel = grid_.pixel(index);
    return out_.data + (origin_ + pixel.image * image_step_ + pixel.y * y_step_ + pixel.x * x_step_);
  }

  __device__ void store(float* row, const Columns& columns, Quad sums) const {
    float* const to = row + columns.first;
    if (out_.accumulates) sums += load_quad(to, columns.stored);
    sums += columns.bias;
    sums = activate(act_, sums);
    for (int i = 0; i < kQuad; ++i) {
      if (columns.padding[i]) sums[i] = 0;
    }
    store_quad(to, columns.stored, sums);
  }

 private:
  Matrix out_;
  Matrix bias_;
  Act act_;
  Divisor pitch_;
  int rows_;
  int width_;

  // Unless rows are spread, each counts as an image of one pixel.
  PixelGrid grid_;
  int origin_ = 0;
  int image_step_;
  int y_step_ = 0;
  int x_step_ = 0;
};

}  // namespace ringlet::cuda
