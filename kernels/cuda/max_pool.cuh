// What max-pooling shares with a convolution's backward pass, which undoes its own pool.
#pragma once

#include "kernels/cuda/streaming.cuh"

namespace ringlet::cuda {

template <class P>
using Winners = Matrix<Like<uint8_t, P>>;

// A MaxPool in 32 bits.
struct MaxPoolShape {
  PixelGrid in;
  PixelGrid out;
  WindowAxis down;
  WindowAxis across;
  Divisor stride_y;
  Divisor stride_x;

  MaxPoolShape(const MaxPool& pool)
      : in(pool.in),
        out(pool.out()),
        down(vertical(pool.window)),
        across(horizontal(pool.window)),
        stride_y(down.stride),
        stride_x(across.stride) {}
};

// The gradient of a max-pool's input: at each pixel, the sum of dy over the windows that it won. Gathering needs no
// atomics where windows overlap.
template <class P>
struct Unpooled {
  MaxPoolShape pool;
  Matrix<P> dy;
  Winners<P> winners;
  Matrix<P> relu_y;  // The pooled output, if a ReLU came before the pool and is to be undone too.

  // Starts from the last window over the pixel; in each earlier one the pixel lies a stride further in.
  __device__ Floats<P> load(int row, int col) const {
    const Pixel pixel = pool.in.pixel(row);
    const auto [last_p, last_r] = pool.stride_y.divide(pixel.y + pool.down.pad);
    const auto [last_q, last_s] = pool.stride_x.divide(pixel.x + pool.across.pad);

    Floats<P> sum{};
#pragma unroll 1
    for (int p = last_p, r = last_r; p >= 0 && r < pool.down.size; --p, r += pool.down.stride) {
#pragma unroll 1
      for (int q = last_q, s = last_s; q >= 0 && s < pool.across.size; --q, s += pool.across.stride) {
        if (p >= pool.out.height() || q >= pool.out.width()) continue;
        const int window = pool.out.row(pixel.image, p, q);
        const auto winner = winners.read(window, col);
        Floats<P> gradient = dy.load(window, col);
        if (relu_y) gradient = relu_gradient(relu_y.load(window, col), gradient);
        for (int i = 0; i < P::kSize; ++i) {
          if (winner[i] == r * pool.across.size + s) sum[i] += gradient[i];
        }
      }
    }
    return sum;
  }
};

}  // namespace ringlet::cuda
