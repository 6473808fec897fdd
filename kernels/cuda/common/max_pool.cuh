// What max-pooling shares with a convolution's backward pass, which undoes its own pool.
#pragma once

#include "kernels/cuda/common/packed.cuh"
#include "kernels/pool.h"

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

  // The winner's number of the pixel in row r and column s of a window.
  constexpr int tap(int r, int s) const { return r * across.size + s; }
};

// The gradient of a max-pool's input: at each pixel, the sum of dy over the windows that it won. Gathering needs no
// atomics where windows overlap.
//
// A thread takes a square of 2 x 2 pixels, whatever the pool, and reads each window that touches the square once for
// all four. With the usual stride of 2, that is one window of 2 x 2, or four of 3 x 3.
template <class P>
class Unpooling {
 public:
  static constexpr int kSide = 2;
  static constexpr int kArea = kSide * kSide;

  // `relu_y` is the pooled output, if a ReLU came before the pool and is to be undone too.
  Unpooling(const MaxPool& pool, View dy, View winners, View relu_y, Slot dx)
      : pool_(pool), squares_(squares_of(pool)), dy_(dy), winners_(winners), relu_y_(relu_y), dx_(dx) {}

  // The sizes of dx if it had a row for each square.
  static View by_squares(const MaxPool& pool, View dx) {
    return {nullptr, dx.type, squares_of(pool).pixels(), dx.cols, dx.pitch};
  }

  // Writes a packet of each of the square's pixels, and returns their sum.
  __device__ Floats<P> operator()(int square, int col) const {
    const Pixel place = squares_.pixel(square);
    const int top = kSide * place.y;
    const int left = kSide * place.x;
    const auto [last_p, last_r] = pool_.stride_y.divide(top + kSide - 1 + pool_.down.pad);
    const auto [last_q, last_s] = pool_.stride_x.divide(left + kSide - 1 + pool_.across.pad);

    // The square's corner is at (r, s) of window (p, q). In each earlier window it lies a stride further in.
    Floats<P> sums[kArea] = {};
    int p = last_p;
    int r = last_r - (kSide - 1);
#pragma unroll 1
    do {
      int q = last_q;
      int s = last_s - (kSide - 1);
#pragma unroll 1
      do {
        if (p < pool_.out.height() && q < pool_.out.width())
          add_window(pool_.out.row(place.image, p, q), col, r, s, sums);
      } while (--q >= 0 && (s += pool_.across.stride) < pool_.across.size);
    } while (--p >= 0 && (r += pool_.down.stride) < pool_.down.size);

    Floats<P> total{};
#pragma unroll
    for (int pixel = 0; pixel < kArea; ++pixel) {
      const int y = top + pixel / kSide;
      const int x = left + pixel % kSide;
      if (y < pool_.in.height() && x < pool_.in.width())
        dx_.store_whole(pool_.in.row(place.image, y, x), col, sums[pixel]);
      total += sums[pixel];
    }
    return total;
  }

 private:
  static Images squares_of(const MaxPool& pool) {
    return {pool.in.n, ceil_div(pool.in.h, kSide), ceil_div(pool.in.w, kSide), pool.in.c};
  }

  __device__ void add_window(int window, int col, int top, int left, Floats<P> (&sums)[kArea]) const {
    const auto bytes = winners_.read(window, col);
    const P dy = dy_.read(window, col);
    Floats<P> gradient = widened(relu_y_ ? gated(relu_y_.read(window, col), dy) : dy);
    Like<int, P> winner;
    for (int i = 0; i < P::kSize; ++i) {
      winner[i] = bytes[i];
      asm volatile("" : "+r"(winner[i]), "+f"(gradient[i]));  // Or the compiler unpacks both again for each pixel.
    }
#pragma unroll
    for (int pixel = 0; pixel < kArea; ++pixel) {
      const int r = top + pixel / kSide;
      const int s = left + pixel % kSide;
      if (!within(r, pool_.down.size) || !within(s, pool_.across.size)) continue;
      for (int i = 0; i < P::kSize; ++i) {
        if (winner[i] == pool_.tap(r, s)) sums[pixel][i] += gradient[i];
      }
    }
  }

  MaxPoolShape pool_;
  PixelGrid squares_;
  Matrix<P> dy_;
  Winners<P> winners_;
  Matrix<P> relu_y_;
  Matrix<P> dx_;
};

}  // namespace ringlet::cuda
