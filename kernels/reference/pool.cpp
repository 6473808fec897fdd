#include <cmath>

#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

struct ReferencePool final : PoolKernels {
  void max_forward(const MaxPool& pool, View x, View y, View winners) override {
    const Window& window = pool.window;
    define(overwrite(y), pool.out(), [&](int64_t n, int64_t p, int64_t q, int64_t c) {
      double best = 0;
      int64_t winner = -1;
      for (int64_t tap = 0; tap < window.size.area(); ++tap) {
        const int64_t row = p * window.stride.h - window.pad.h + tap / window.size.w;
        const int64_t col = q * window.stride.w - window.pad.w + tap % window.size.w;
        if (!within(row, pool.in.h) || !within(col, pool.in.w)) continue;
        const double value = at(x, pool.in.pixel(n, row, col), c);
        if (winner < 0 || value > best || std::isnan(value)) {
          best = value;
          winner = tap;
        }
      }
      winners.row<uint8_t>(pool.out().pixel(n, p, q))[c] = static_cast<uint8_t>(winner);
      return best;
    });
  }

  // dx[n,y,x,c] = sum of dy over the windows that (y,x) won
  void max_backward(const MaxPool& pool, View dy, View winners, Slot dx) override {
    const Window& window = pool.window;
    const Images out = pool.out();
    define(dx, pool.in, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
      return sum_over({0, out.h}, {0, out.w}, [&](int64_t p, int64_t q) {
        const int64_t winner = winners.row<uint8_t>(out.pixel(n, p, q))[c];
        const bool won = y == p * window.stride.h - window.pad.h + winner / window.size.w &&
                         x == q * window.stride.w - window.pad.w + winner % window.size.w;
        return won ? at(dy, out.pixel(n, p, q), c) : 0;
      });
    });
  }

  void avg_forward(const AvgPool& pool, View x, View y) override {
    define(overwrite(y), pool.out(), [&](int64_t n, int64_t p, int64_t q, int64_t c) {
      return sum_over(pool.rows(p), pool.cols(q), [&](int64_t row, int64_t col) {
        return at(x, pool.in.pixel(n, row, col), c) / static_cast<double>(pool.divisor(p, q));
      });
    });
  }

  // dx[n,y,x,c] = sum of dy / divisor over the windows that hold (y,x)
  void avg_backward(const AvgPool& pool, View dy, Slot dx) override {
    const Images out = pool.out();
    define(dx, pool.in, [&](int64_t n, int64_t y, int64_t x, int64_t c) {
      return sum_over({0, out.h}, {0, out.w}, [&](int64_t p, int64_t q) {
        const bool holds = pool.rows(p).contains(y) && pool.cols(q).contains(x);
        return holds ? at(dy, out.pixel(n, p, q), c) / static_cast<double>(pool.divisor(p, q)) : 0;
      });
    });
  }
};

}  // namespace

std::unique_ptr<PoolKernels> pool_kernels() { return std::make_unique<ReferencePool>(); }

}  // namespace ringlet::reference
