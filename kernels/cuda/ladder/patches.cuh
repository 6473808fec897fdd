// A convolution is a matrix product: y = patches filters'. `patches` has a row for each output pixel, which holds the
// inputs under that pixel's window. `filters` has a row for each filter: that is how the weights are stored already.
#pragma once

#include "kernels/cuda/ladder/grid.cuh"

namespace ringlet::cuda::ladder {

constexpr int64_t patch_length(const Conv& conv) { return conv.window.size.area() * pitch_of(conv.in.c); }

constexpr View as_filters(const Conv& conv, View w) {
  return {w.data, w.type, conv.filters, patch_length(conv), patch_length(conv)};
}

// Reads like a Grid, but finds each element in the images.
class Patches {
 public:
  Patches(const Conv& conv, View x)
      : x_(x),
        in_(conv.in),
        out_(conv.out()),
        down_(vertical(conv.window)),
        across_(horizontal(conv.window)),
        channels_(x.pitch),
        window_width_(conv.window.size.w) {}

  __device__ float load(int row, int col) const {
    const Pixel output = out_.pixel(row);
    const auto [tap, channel] = channels_.divide(col);
    const auto [r, s] = window_width_.divide(tap);
    const int y = down_.start(output.y) + r;
    const int x = across_.start(output.x) + s;
    if (r >= down_.size || !within(y, in_.height()) || !within(x, in_.width())) return 0;
    return x_.load(in_.row(output.image, y, x), channel);
  }

 private:
  Grid<float> x_;
  PixelGrid in_;
  PixelGrid out_;
  WindowAxis down_;
  WindowAxis across_;
  Divisor channels_;
  Divisor window_width_;
};

}  // namespace ringlet::cuda::ladder
