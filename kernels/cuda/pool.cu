// Pooling, with one thread for a packet of channels of a pixel that is written. The backward kernels gather from the
// windows over their pixel, so they need no atomics where windows overlap. Bound by memory traffic.
#include <cmath>

#include "kernels/cuda/max_pool.cuh"

namespace ringlet::cuda {
namespace {

// y = the largest x under a window. Its tap (r, s) is the winner, which is all that backward needs of x.
template <class P>
__global__ void max_pool_forward_kernel(Grid<P> grid, MaxPoolShape pool, Matrix<P> x, Matrix<P> y, Winners<P> winners) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = pool.out.pixel(row);
  const int top = pool.down.start(pixel.y);
  const int left = pool.across.start(pixel.x);
  const int first_r = max(-top, 0);
  const int first_s = max(-left, 0);

  Floats<P> best;
  Like<uint8_t, P> winner;
  for (int i = 0; i < P::kSize; ++i) {
    best[i] = -INFINITY;
    winner[i] = first_r * pool.across.size + first_s;
  }
#pragma unroll 1
  for (int r = first_r; r < min(pool.down.size, pool.in.height() - top); ++r) {
#pragma unroll 2
    for (int s = first_s; s < min(pool.across.size, pool.in.width() - left); ++s) {
      const Floats<P> value = x.load(pool.in.row(pixel.image, top + r, left + s), col);
      for (int i = 0; i < P::kSize; ++i) {
        if (value[i] > best[i] || isnan(value[i])) {
          best[i] = value[i];
          winner[i] = r * pool.across.size + s;
        }
      }
    }
  }
  y.store(row, col, best);
  winners.write(row, col, winner);
}

template <class P>
__global__ void max_pool_backward_kernel(Grid<P> grid, Unpooled<P> gradient, Matrix<P> dx) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  dx.store(row, col, gradient.load(row, col));
}

// y = sum of x under a window / divisor
template <class P>
__global__ void avg_pool_forward_kernel(Grid<P> grid, AvgPool pool, PixelGrid out, Matrix<P> x, Matrix<P> y) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = out.pixel(row);
  const Span rows = pool.rows(pixel.y);
  const Span cols = pool.cols(pixel.x);

  Floats<P> mean{};
#pragma unroll 1
  for (int h = rows.begin; h < rows.end; ++h) {
    for (int w = cols.begin; w < cols.end; ++w) mean += x.load(pool.in.pixel(pixel.image, h, w), col);
  }
  const float share = 1.0F / pool.divisor(pixel.y, pixel.x);
  for (int i = 0; i < P::kSize; ++i) mean[i] *= share;
  y.store(row, col, mean);
}

// Along one axis, the outputs whose windows cover an input. For adaptive pooling that is the same rule in reverse.
__device__ Span outputs_over(int input, int inputs, int outputs, const WindowAxis& window, bool adaptive) {
  return adaptive ? AvgPool::share(input, outputs, inputs)
                  : windows_covering(input, window.size, window.stride, window.pad, outputs);
}

// dx = sum of dy / divisor over the windows that cover a pixel
template <class P>
__global__ void avg_pool_backward_kernel(Grid<P> grid, AvgPool pool, PixelGrid in, PixelGrid out, Matrix<P> dy,
                                         Matrix<P> dx) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = in.pixel(row);
  const Span rows = outputs_over(pixel.y, in.height(), out.height(), vertical(pool.window), pool.is_adaptive());
  const Span cols = outputs_over(pixel.x, in.width(), out.width(), horizontal(pool.window), pool.is_adaptive());

  Floats<P> sum{};
#pragma unroll 1
  for (int p = rows.begin; p < rows.end; ++p) {
#pragma unroll 1
    for (int q = cols.begin; q < cols.end; ++q) {
      const Floats<P> gradient = dy.load(out.row(pixel.image, p, q), col);
      const float share = 1.0F / pool.divisor(p, q);
      for (int i = 0; i < P::kSize; ++i) sum[i] += gradient[i] * share;
    }
  }
  dx.store(row, col, sum);
}

}  // namespace

void max_pool_forward(const Device& device, const MaxPool& pool, View x, View y, View winners) {
  choose_packet({x, y, winners}, [&]<class P>(P) {
    launch_per_packet(device, "max_pool_forward", y, max_pool_forward_kernel<P>, pool, x, y, winners);
  });
}

void max_pool_backward(const Device& device, const MaxPool& pool, View dy, View winners, View relu_y, Slot dx) {
  choose_packet({dy, winners, relu_y, dx.view}, [&]<class P>(P) {
    launch_per_packet(device, "max_pool_backward", dx.view, max_pool_backward_kernel<P>, {pool, dy, winners, relu_y},
                      dx);
  });
}

void avg_pool_forward(const Device& device, const AvgPool& pool, View x, View y) {
  choose_packet({x, y}, [&]<class P>(P) {
    launch_per_packet(device, "avg_pool_forward", y, avg_pool_forward_kernel<P>, pool, PixelGrid(pool.out()), x, y);
  });
}

void avg_pool_backward(const Device& device, const AvgPool& pool, View dy, Slot dx) {
  choose_packet({dy, dx.view}, [&]<class P>(P) {
    launch_per_packet(device, "avg_pool_backward", dx.view, avg_pool_backward_kernel<P>, pool, PixelGrid(pool.in),
                      PixelGrid(pool.out()), dy, dx);
  });
}

}  // namespace ringlet::cuda
