// Pooling, with one thread for four channels of a pixel that is written. The backward kernels gather from the windows
// over their pixel, so they need no atomics where windows overlap. Bound by memory traffic.
#include <cmath>

#include "kernels/cuda/quad.cuh"

namespace ringlet::cuda {
namespace {

using Winners = MatrixOf<uint8_t>;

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

__global__ void max_pool_forward_kernel(QuadGrid grid, MaxPoolShape pool, Matrix x, Matrix y, Winners winners) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = pool.out.pixel(row);
  const int top = pool.down.start(pixel.y);
  const int left = pool.across.start(pixel.x);
  const int first_r = max(-top, 0);
  const int first_s = max(-left, 0);

  Quad best;
  QuadOf<uint8_t> winner;
  for (int i = 0; i < kQuad; ++i) {
    best[i] = -INFINITY;
    winner[i] = first_r * pool.across.size + first_s;
  }
  for (int r = first_r; r < min(pool.down.size, pool.in.height() - top); ++r) {
    for (int s = first_s; s < min(pool.across.size, pool.in.width() - left); ++s) {
      const Quad value = x.load(pool.in.row(pixel.image, top + r, left + s), col);
      for (int i = 0; i < kQuad; ++i) {
        if (value[i] > best[i] || isnan(value[i])) {
          best[i] = value[i];
          winner[i] = r * pool.across.size + s;
        }
      }
    }
  }
  y.store(row, col, best);
  winners.store(row, col, winner);
}

// dx = the sum of dy over the windows that this pixel won. It starts from the last window over the pixel; in each
// earlier one the pixel lies a stride further in.
__global__ void max_pool_backward_kernel(QuadGrid grid, MaxPoolShape pool, Matrix dy, Winners winners, Matrix relu_y,
                                         Matrix dx) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = pool.in.pixel(row);
  const auto [last_p, last_r] = pool.stride_y.divide(pixel.y + pool.down.pad);
  const auto [last_q, last_s] = pool.stride_x.divide(pixel.x + pool.across.pad);

  Quad sum{};
  for (int p = last_p, r = last_r; p >= 0 && r < pool.down.size; --p, r += pool.down.stride) {
    for (int q = last_q, s = last_s; q >= 0 && s < pool.across.size; --q, s += pool.across.stride) {
      if (p >= pool.out.height() || q >= pool.out.width()) continue;
      const int window = pool.out.row(pixel.image, p, q);
      const QuadOf<uint8_t> winner = winners.load(window, col);
      Quad gradient = dy.load(window, col);
      if (relu_y) gradient = relu_gradient(relu_y.load(window, col), gradient);
      for (int i = 0; i < kQuad; ++i) {
        if (winner[i] == r * pool.across.size + s) sum[i] += gradient[i];
      }
    }
  }
  dx.store(row, col, sum);
}

__global__ void avg_pool_forward_kernel(QuadGrid grid, AvgPool pool, PixelGrid out, Matrix x, Matrix y) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = out.pixel(row);
  const Span rows = pool.rows(pixel.y);
  const Span cols = pool.cols(pixel.x);

  Quad mean{};
  for (int h = rows.begin; h < rows.end; ++h) {
    for (int w = cols.begin; w < cols.end; ++w) mean += x.load(pool.in.pixel(pixel.image, h, w), col);
  }
  const float count = pool.divisor(pixel.y, pixel.x);
  for (int i = 0; i < kQuad; ++i) mean[i] /= count;
  y.store(row, col, mean);
}

// Along one axis, the outputs whose windows cover an input. For adaptive pooling that is the same rule in reverse.
__device__ Span outputs_over(int input, int inputs, int outputs, const WindowAxis& window, bool adaptive) {
  return adaptive ? AvgPool::share(input, outputs, inputs)
                  : windows_covering(input, window.size, window.stride, window.pad, outputs);
}

__global__ void avg_pool_backward_kernel(QuadGrid grid, AvgPool pool, PixelGrid in, PixelGrid out, Matrix dy,
                                         Matrix dx) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = in.pixel(row);
  const Span rows = outputs_over(pixel.y, in.height(), out.height(), vertical(pool.window), pool.is_adaptive());
  const Span cols = outputs_over(pixel.x, in.width(), out.width(), horizontal(pool.window), pool.is_adaptive());

  Quad sum{};
#pragma unroll 1
  for (int p = rows.begin; p < rows.end; ++p) {
#pragma unroll 1
    for (int q = cols.begin; q < cols.end; ++q) {
      const Quad gradient = dy.load(out.row(pixel.image, p, q), col);
      const float share = 1.0F / pool.divisor(p, q);
      for (int i = 0; i < kQuad; ++i) sum[i] += gradient[i] * share;
    }
  }
  dx.store(row, col, sum);
}

}  // namespace

void max_pool_forward(const Device& device, const MaxPool& pool, View x, View y, View winners) {
  launch_per_quad(device, "max_pool_forward", y, max_pool_forward_kernel, pool, x, y, winners);
}

void max_pool_backward(const Device& device, const MaxPool& pool, View dy, View winners, View relu_y, Slot dx) {
  launch_per_quad(device, "max_pool_backward", dx.view, max_pool_backward_kernel, pool, dy, winners, relu_y, dx);
}

void avg_pool_forward(const Device& device, const AvgPool& pool, View x, View y) {
  launch_per_quad(device, "avg_pool_forward", y, avg_pool_forward_kernel, pool, PixelGrid(pool.out()), x, y);
}

void avg_pool_backward(const Device& device, const AvgPool& pool, View dy, Slot dx) {
  launch_per_quad(device, "avg_pool_backward", dx.view, avg_pool_backward_kernel, pool, PixelGrid(pool.in),
                  PixelGrid(pool.out()), dy, dx);
}

}  // namespace ringlet::cuda
