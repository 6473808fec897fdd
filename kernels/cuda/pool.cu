// Pooling, with a thread for a packet of channels. The backward kernels gather from the windows over their pixels, so
// they need no atomics where windows overlap. Bound by memory traffic.
#include <cmath>

#include "kernels/cuda/common/max_pool.cuh"
#include "kernels/cuda/common/reduce.cuh"

namespace ringlet::cuda {
namespace {

// The largest value so far in each channel, and the tap that it came from.
template <class P>
class Leaders {
 public:
  using T = P::Element;

  __device__ explicit Leaders(int first_tap) : taps_(Packed<P>::repeated(first_tap)) {
    Floats<P> lowest;
    for (float& value : lowest.values) value = -INFINITY;
    best_ = narrowed<P>(lowest);
  }

  __device__ void challenge(Packed<P> values, int tap) {
    const Packed<P> taps = Packed<P>::repeated(tap);
    for (int i = 0; i < Packed<P>::kWords; ++i) {
      const uint32_t value = values.words[i];
      const uint32_t is_nan = not_at_most<T>(value, value);
      const uint32_t wins = greater<T>(value, best_.words[i]) | is_nan;
      best_.words[i] = choose(wins, value, best_.words[i]);
      taps_.words[i] = choose(wins, taps.words[i], taps_.words[i]);
    }
  }

  __device__ P best() const { return best_.packet(); }

  __device__ Like<uint8_t, P> winners() const {
    Like<uint8_t, P> bytes;
    for (int i = 0; i < P::kSize; ++i) bytes[i] = taps_.low_byte(i);
    return bytes;
  }

 private:
  Packed<P> best_;
  Packed<P> taps_;
};

// y = the largest x under a window. Its tap (r, s) is the winner, which is all that backward needs of x.
template <class P>
__global__ void max_pool_forward_kernel(Grid<P> grid, MaxPoolShape pool, Matrix<P> x, Matrix<P> y, Winners<P> winners) {
  constexpr int kLoads = 3;  // In flight at once. Where fewer are left, the last is taken again, which changes nothing.
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const Pixel pixel = pool.out.pixel(row);
  const int top = pool.down.start(pixel.y);
  const int left = pool.across.start(pixel.x);
  const int first_r = max(-top, 0);
  const int first_s = max(-left, 0);
  const int last_r = min(pool.down.size, pool.in.height() - top) - 1;
  const int last_s = min(pool.across.size, pool.in.width() - left) - 1;

  Leaders<P> leaders(pool.tap(first_r, first_s));
#pragma unroll 1
  for (int r = first_r; r <= last_r; ++r) {
    const int line = pool.in.row(pixel.image, top + r, left);
#pragma unroll 1
    for (int s = first_s; s <= last_s; s += kLoads) {
      P values[kLoads];
      for (int i = 0; i < kLoads; ++i) values[i] = x.read(line + min(s + i, last_s), col);
      for (int i = 0; i < kLoads; ++i) leaders.challenge(values[i], pool.tap(r, min(s + i, last_s)));
    }
  }
  y.write(row, col, leaders.best());
  winners.write(row, col, leaders.winners());
}

template <class P>
__global__ void max_pool_backward_kernel(Grid<P> squares, Unpooling<P> unpool) {
  follow_previous_kernel();
  const auto [square, col, outside] = squares.place();
  if (!outside) unpool(square, col);
}

// y = sum of x under a window / divisor. The threads along y share a window's lines.
template <class P>
__global__ void avg_pool_forward_kernel(Grid<P> grid, AvgPool pool, PixelGrid out, Matrix<P> x, Matrix<P> y) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  const Pixel pixel = out.pixel(row);
  const Span rows = outside ? Span{} : pool.rows(pixel.y);
  const Span cols = pool.cols(pixel.x);

  Floats<P> mean{};
#pragma unroll 1
  for (int h = rows.begin + threadIdx.y; h < rows.end; h += blockDim.y) {
    for (int w = cols.begin; w < cols.end; ++w) mean += x.load(pool.in.pixel(pixel.image, h, w), col);
  }
  mean = sum_along_y(mean);
  if (outside || threadIdx.y != 0) return;
  const float share = 1.0F / pool.divisor(pixel.y, pixel.x);
  for (int i = 0; i < P::kSize; ++i) mean[i] *= share;
  y.store_whole(row, col, mean);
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
  dx.store_whole(row, col, sum);
}

struct CudaPool final : OnDevice<PoolKernels> {
  using OnDevice::OnDevice;

  void max_forward(const MaxPool& pool, View x, View y, View winners) override {
    choose_packet({x, y, winners}, [&]<class P>(P) {
      launch_per_packet(device_, "max_pool_forward", y, max_pool_forward_kernel<P>, pool, x, y, winners);
    });
  }

  void max_backward(const MaxPool& pool, View dy, View winners, Slot dx) override {
    choose_packet({dy, winners, dx.view}, [&]<class P>(P) {
      launch_per_packet(device_, "max_pool_backward", Unpooling<P>::by_squares(pool, dx.view),
                        max_pool_backward_kernel<P>, {pool, dy, winners, {}, dx});
    });
  }

  // A global average has few outputs and tall windows, through which one thread would wait for each line in turn.
  void avg_forward(const AvgPool& pool, View x, View y) override {
    constexpr int kTallLines = 4;
    const int across = pool.rows(0).size() < kTallLines ? kBlockThreads : kWarpSize;
    choose_packet({x, y}, [&]<class P>(P) {
      const Grid<P> grid(y);
      launch_kernel(device_, "avg_pool_forward", avg_pool_forward_kernel<P>, grid.blocks(across),
                    dim3(across, kBlockThreads / across), 0, grid, pool, PixelGrid(pool.out()), x, y);
    });
  }

  void avg_backward(const AvgPool& pool, View dy, Slot dx) override {
    choose_packet({dy, dx.view}, [&]<class P>(P) {
      launch_per_packet(device_, "avg_pool_backward", dx.view, avg_pool_backward_kernel<P>, pool, PixelGrid(pool.in),
                        PixelGrid(pool.out()), dy, dx);
    });
  }
};

}  // namespace

std::unique_ptr<PoolKernels> pool_kernels(const Device& device) { return std::make_unique<CudaPool>(device); }

}  // namespace ringlet::cuda
