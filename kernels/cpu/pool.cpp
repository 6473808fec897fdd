// Pooling, a row of pixels per call and a vector of channels at a time. The backward passes gather from the windows
// over each input pixel, so overlapping windows need no locks. Bound by memory traffic.
#include "kernels/cpu/pool.h"

#include "kernels/cpu/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pool.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

// The pixels under a window that lie inside the image, in row-major order.
struct Taps {
  int64_t count = 0;
  const float* pixels[MaxPool::kMaxArea];
  float winners[MaxPool::kMaxArea];
};

// Pools `windows` windows of the same taps, `step` floats apart. A kCount other than 0 unrolls the loop over the taps.
template <int kCount>
void pool_windows(const Taps& taps, int64_t windows, int64_t step, int64_t pitch, float* HWY_RESTRICT y,
                  uint8_t* HWY_RESTRICT winners) {
  const int64_t count = kCount > 0 ? kCount : taps.count;
  for_vectors(pitch, [&](auto tag, int64_t c) HWY_ATTR {
    for (int64_t q = 0; q < windows; ++q) {
      auto best = LoadU(tag, taps.pixels[0] + q * step + c);
      auto winner = Set(tag, taps.winners[0]);
      for (int64_t i = 1; i < count; ++i) {
        const auto value = LoadU(tag, taps.pixels[i] + q * step + c);
        const auto wins = Or(Gt(value, best), IsNaN(value));
        best = IfThenElse(wins, value, best);
        winner = Max(winner, IfThenElseZero(wins, Set(tag, taps.winners[i])));
      }
      StoreU(best, tag, y + q * pitch + c);
      store_bytes(winner, tag, winners + q * pitch + c);
    }
  });
}

void pool_row(const MaxPool& pool, int64_t p, View lines, float* y, uint8_t* winners) {
  const auto [size, stride, pad] = pool.window;
  const int64_t ring = lines.rows / pool.in.w;
  const int64_t top = p * stride.h - pad.h;
  const Span rows = clip(top, size.h, pool.in.h);
  Taps taps;
  for (int64_t q = 0, width = pool.out().w; q < width;) {
    const int64_t left = q * stride.w - pad.w;
    const Span cols = clip(left, size.w, pool.in.w);
    taps.count = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t col = cols.begin; col < cols.end; ++col, ++taps.count) {
        taps.pixels[taps.count] = lines.row(row % ring * pool.in.w + col);
        taps.winners[taps.count] = static_cast<float>((row - top) * size.w + col - left);
      }
    }
    // A window that the image's edge cuts is alone of its kind.
    const int64_t windows = cols.size() < size.w ? 1 : (pool.in.w - cols.end) / stride.w + 1;
    const auto kernel = taps.count == 4 ? pool_windows<4> : taps.count == 9 ? pool_windows<9> : pool_windows<0>;
    kernel(taps, windows, stride.w * lines.pitch, lines.pitch, y + q * lines.pitch, winners + q * lines.pitch);
    q += windows;
  }
}

void max_unpool_row(const MaxPool& pool, View dy, View winners, Slot dx, int64_t n, int64_t y) {
  const Window window = pool.window;
  const Images out = pool.out();
  const int64_t width = pool.in.w;
  float* line = dx.view.row(pool.in.pixel(n, y, 0));
  if (!dx.accumulates()) std::fill_n(line, width * dy.pitch, 0.0F);

  const Span covering = windows_covering(y, window.size.h, window.stride.h, window.pad.h, out.h);
  for (int64_t p = covering.begin; p < covering.end; ++p) {
    const int64_t first_tap = (y + window.pad.h - p * window.stride.h) * window.size.w;
    for (int64_t q = 0; q < out.w; ++q) {
      const int64_t left = q * window.stride.w - window.pad.w;
      const Span cols = clip(left, window.size.w, width);
      for_vectors(dy.pitch, [&](auto tag, int64_t c) HWY_ATTR {
        const auto winner = load_bytes(tag, winners.row<uint8_t>(out.pixel(n, p, q)) + c);
        const auto gradient = LoadU(tag, dy.row(out.pixel(n, p, q)) + c);
        for (int64_t x = cols.begin; x < cols.end; ++x) {
          const auto won = Eq(winner, Set(tag, static_cast<float>(first_tap + x - left)));
          store_or_add(IfThenElseZero(won, gradient), tag, line + x * dy.pitch + c, true);
        }
      });
    }
  }
}

void avg_pool_row(const AvgPool& pool, View x, View y, int64_t n, int64_t p) {
  const Images out = pool.out();
  const Span rows = pool.rows(p);
  for (int64_t q = 0; q < out.w; ++q) {
    const Span cols = pool.cols(q);
    const float share = 1.0F / static_cast<float>(pool.divisor(p, q));
    for_vectors(x.pitch, [&](auto tag, int64_t c) HWY_ATTR {
      auto sum = Zero(tag);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t col = cols.begin; col < cols.end; ++col)
          sum = Add(sum, LoadU(tag, x.row(pool.in.pixel(n, row, col)) + c));
      }
      StoreU(Mul(sum, Set(tag, share)), tag, y.row(out.pixel(n, p, q)) + c);
    });
  }
}

void avg_unpool_row(const AvgPool& pool, View dy, Slot dx, int64_t n, int64_t y) {
  const Images out = pool.out();
  float* line = dx.view.row(pool.in.pixel(n, y, 0));
  if (!dx.accumulates()) std::fill_n(line, pool.in.w * dy.pitch, 0.0F);

  for (int64_t p = 0; p < out.h; ++p) {
    if (!pool.rows(p).contains(y)) continue;
    for (int64_t q = 0; q < out.w; ++q) {
      const Span cols = pool.cols(q);
      const float share = 1.0F / static_cast<float>(pool.divisor(p, q));
      for_vectors(dy.pitch, [&](auto tag, int64_t c) HWY_ATTR {
        const auto gradient = Mul(LoadU(tag, dy.row(out.pixel(n, p, q)) + c), Set(tag, share));
        for (int64_t x = cols.begin; x < cols.end; ++x) store_or_add(gradient, tag, line + x * dy.pitch + c, true);
      });
    }
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(pool_row);
HWY_EXPORT(max_unpool_row);
HWY_EXPORT(avg_pool_row);
HWY_EXPORT(avg_unpool_row);

void max_pool_row(const MaxPool& pool, int64_t p, View lines, float* y, uint8_t* winners) {
  HWY_DYNAMIC_DISPATCH(pool_row)(pool, p, lines, y, winners);
}

namespace {

struct CpuPool final : OnThreads<PoolKernels> {
  using OnThreads::OnThreads;

  void max_forward(const MaxPool& pool, View x, View y, View winners) override {
    const Images out = pool.out();
    threads_.for_lines(out, [&](int64_t n, int64_t p) {
      const View image = x.some_rows(pool.in.pixel(n, 0, 0), pool.in.pixel(1, 0, 0));
      max_pool_row(pool, p, image, y.row(out.pixel(n, p, 0)), winners.row<uint8_t>(out.pixel(n, p, 0)));
    });
  }

  void max_backward(const MaxPool& pool, View dy, View winners, Slot dx) override {
    threads_.for_lines(
        pool.in, [&](int64_t n, int64_t y) { HWY_DYNAMIC_DISPATCH(max_unpool_row)(pool, dy, winners, dx, n, y); });
  }

  void avg_forward(const AvgPool& pool, View x, View y) override {
    threads_.for_lines(pool.out(), [&](int64_t n, int64_t p) { HWY_DYNAMIC_DISPATCH(avg_pool_row)(pool, x, y, n, p); });
  }

  void avg_backward(const AvgPool& pool, View dy, Slot dx) override {
    threads_.for_lines(pool.in,
                       [&](int64_t n, int64_t y) { HWY_DYNAMIC_DISPATCH(avg_unpool_row)(pool, dy, dx, n, y); });
  }
};

}  // namespace

std::unique_ptr<PoolKernels> pool_kernels(Threads threads) { return std::make_unique<CpuPool>(threads); }

}  // namespace ringlet::cpu
#endif
