// A tile of c stays in vector registers while the loop runs over the depth: a step loads one row of a panel of b and
// broadcasts one element from each of the tile's rows of a. Bound by multiply-adds, as long as the prefetches have
// brought everything near in time.
#include "kernels/cpu/matmul/block.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/matmul/block.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using cpu::Block;
using cpu::kLineFloats;
using cpu::Strided;

constexpr int kTileRows = kRegisters * 3 / 8;  // The sums take three registers in four.
constexpr int64_t kTileCols = 2 * kLanes;

// The rows of a for one row of tiles, copied in the order in which they are stored. Where they lie they are often a
// multiple of 4 KiB apart, and would push each other out of the L1 cache, which keeps only eight such lines.
template <int kRows>
struct RowStrip {
  HWY_ALIGN float values[kRows][cpu::kMostDepth + kLineFloats];

  HWY_INLINE RowStrip(const Strided& a, int64_t depth) {
    for (int i = 0; i < kRows; ++i) {
      const float* from = a.at(i, 0);
      for_vectors(depth, [&](auto tag, int64_t k) HWY_ATTR { Store(LoadU(tag, from + k), tag, &values[i][k]); });
    }
  }

  HWY_INLINE float at(int row, int64_t k) const { return values[row][k]; }
};

template <int kRows>
struct ColumnStrip {
  HWY_ALIGN float values[cpu::kMostDepth][kRows];

  HWY_INLINE ColumnStrip(const Strided& a, int64_t depth) {
    for (int64_t k = 0; k < depth; ++k) std::memcpy(values[k], a.data + k * a.col_step, sizeof values[k]);
  }

  HWY_INLINE float at(int row, int64_t k) const { return values[k][row]; }
};

// Walks over a view's cache lines, a few at each call.
class Prefetcher {
 public:
  Prefetcher(View view, int64_t calls)
      : view_(view), lines_(ceil_div(view.rows * ceil_div(view.cols, kLineFloats), calls)) {}

  void operator()() {
    for (int64_t i = 0; i < lines_ && view_.rows > 0; ++i) {
      cpu::prefetch_to_l2(view_.row() + col_);
      col_ += kLineFloats;
      if (col_ < view_.cols) continue;
      col_ = 0;
      view_.data = view_.row(1);
      --view_.rows;
    }
  }

 private:
  View view_;  // What is left.
  int64_t lines_;
  int64_t col_ = 0;
};

constexpr int64_t kStepsPerFetch = 32;
constexpr int64_t kStepsAhead = 12;

template <int kRows>
struct Tile {
  Vec<Floats> left[kRows];
  Vec<Floats> right[kRows];

  HWY_INLINE Tile() {
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) left[i] = right[i] = Zero(Floats());
  }

  template <class Strip>
  HWY_INLINE void add_products(const Strip& a, const float* panel, int64_t first, int64_t steps) {
    const Floats tag;
#pragma GCC unroll 4
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t k = first + step;
      if constexpr (kLanes >= kLineFloats) {  // Two lines a step are more than the hardware fetches ahead by itself.
        hwy::Prefetch(panel + (k + kStepsAhead) * kTileCols);
        hwy::Prefetch(panel + (k + kStepsAhead) * kTileCols + kLanes);
      }
      const auto b_left = Load(tag, panel + k * kTileCols);
      const auto b_right = Load(tag, panel + k * kTileCols + kLanes);
#pragma GCC unroll 16
      for (int i = 0; i < kRows; ++i) {
        const auto from_a = Set(tag, a.at(i, k));
        left[i] = MulAdd(from_a, b_left, left[i]);
        right[i] = MulAdd(from_a, b_right, right[i]);
      }
    }
  }

  HWY_INLINE void store(float* c, int64_t pitch, bool adds) const {
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) {
      store_or_add(left[i], Floats(), c + i * pitch, adds);
      store_or_add(right[i], Floats(), c + i * pitch + kLanes, adds);
    }
  }
};

int64_t fetches_per_strip(const Block& block) {
  return ceil_div(block.size.w, kTileCols) * std::max<int64_t>(block.depth / kStepsPerFetch, 1);
}

// A row of tiles reuses its few rows of a from the L1 cache, while the panels stream from L2.
template <template <int> class Strip, int kRows = kTileRows>
HWY_NOINLINE void multiply_rows(const Block& block, int64_t row, int64_t rows, Prefetcher& fetch_ahead,
                                Prefetcher& fetch_also) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<Strip, kRows - 1>(block, row, rows, fetch_ahead, fetch_also);
  }
  const auto [size, depth, a, panels, corner, pitch, adds, ahead, also_ahead] = block;
  const Strip<kRows> strip(a.from(row, 0), depth);
  Prefetcher fetch_strip(a.stored({row + kRows, std::min(row + 2 * kRows, size.h)}, {0, depth}),
                         fetches_per_strip(block));

  for (int64_t col = 0; col < size.w; col += kTileCols) {
    float* c = corner + row * pitch + col;
    for (int i = 0; i < kRows; ++i) {
      for (int64_t j = kTileCols - 1; j >= 0; j -= kLineFloats) hwy::Prefetch(c + i * pitch + j);
    }

    Tile<kRows> tile;
    int64_t k = 0;
    for (; k + kStepsPerFetch <= depth; k += kStepsPerFetch) {
      fetch_strip();
      fetch_ahead();
      fetch_also();
      tile.add_products(strip, panels + col * depth, k, kStepsPerFetch);
    }
    tile.add_products(strip, panels + col * depth, k, depth - k);

    if (HWY_UNLIKELY(size.w - col < kTileCols)) {
      float whole[kRows][kTileCols];
      tile.store(whole[0], kTileCols, false);
      for (int i = 0; i < kRows; ++i, c += pitch) {
        for (int64_t j = 0; j < size.w - col; ++j) c[j] = adds ? c[j] + whole[i][j] : whole[i][j];
      }
    } else {
      tile.store(c, pitch, adds);
    }
  }
}

// The rows are shared out evenly, since a last tile of one or two would have too few sums to hide their latency.
void multiply_block(const Block& block) {
  const int64_t strips = ceil_div(block.size.h, kTileRows);
  Prefetcher fetch_ahead(block.ahead, strips * fetches_per_strip(block));
  Prefetcher fetch_also(block.also_ahead, strips * fetches_per_strip(block));
  for (int64_t strip = 0, row = 0; strip < strips; ++strip) {
    const int64_t rows = ceil_div(block.size.h - row, strips - strip);
    (block.a.col_step == 1 ? multiply_rows<RowStrip> : multiply_rows<ColumnStrip>)(block, row, rows, fetch_ahead,
                                                                                   fetch_also);
    row += rows;
  }
}

HWY_INLINE void transpose_4x4(const float* from, int64_t from_pitch, float* to, int64_t to_pitch) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) to[i * to_pitch + j] = from[j * from_pitch + i];
  }
#else
  const FixedTag<float, 4> tag;
  const auto row = [&](int i) HWY_ATTR { return LoadU(tag, from + i * from_pitch); };
  const auto low_02 = InterleaveLower(tag, row(0), row(2));
  const auto low_13 = InterleaveLower(tag, row(1), row(3));
  const auto high_02 = InterleaveUpper(tag, row(0), row(2));
  const auto high_13 = InterleaveUpper(tag, row(1), row(3));
  StoreU(InterleaveLower(tag, low_02, low_13), tag, to);
  StoreU(InterleaveUpper(tag, low_02, low_13), tag, to + to_pitch);
  StoreU(InterleaveLower(tag, high_02, high_13), tag, to + 2 * to_pitch);
  StoreU(InterleaveUpper(tag, high_02, high_13), tag, to + 3 * to_pitch);
#endif
}

void transpose(const Strided& matrix, Extent size, float* to, int64_t pitch) {
  const Extent whole(size.h / 4 * 4, size.w / 4 * 4);
  for (int64_t j = 0; j < whole.w; j += 4) {
    for (int64_t i = 0; i < whole.h; i += 4) transpose_4x4(matrix.at(i, j), matrix.col_step, to + i * pitch + j, pitch);
  }
  for (int64_t i = whole.w == size.w ? whole.h : 0; i < size.h; ++i) {
    for (int64_t j = i < whole.h ? whole.w : 0; j < size.w; ++j) to[i * pitch + j] = *matrix.at(i, j);
  }
}

void pack(const Strided& matrix, Extent size, float* panels) {
  const int64_t whole = size.w / kTileCols * kTileCols;
  if (whole < size.w) std::fill_n(panels + whole * size.h, kTileCols * size.h, 0.0F);
  if (matrix.col_step != 1) {
    for (int64_t col = 0; col < size.w; col += kTileCols) {
      transpose(matrix.from(0, col), {size.h, std::min(kTileCols, size.w - col)}, panels + col * size.h, kTileCols);
    }
    return;
  }

  // A few rows at a time, so that both the matrix and the panels are walked in runs of cache lines.
  constexpr int64_t kRowsAtOnce = 8;
  const Floats tag;
  for (int64_t first = 0; first < size.h; first += kRowsAtOnce) {
    const int64_t end = std::min(first + kRowsAtOnce, size.h);
    for (int64_t col = 0; col < whole; col += kTileCols) {
      for (int64_t row = first; row < end; ++row) {
        const float* from = matrix.data + row * matrix.row_step + col;
        float* to = panels + col * size.h + row * kTileCols;
        for (int64_t j = 0; j < kTileCols; j += kLanes) Store(LoadU(tag, from + j), tag, to + j);
      }
    }
  }
  for (int64_t row = 0; row < size.h && whole < size.w; ++row) {
    std::copy_n(matrix.at(row, whole), size.w - whole, panels + whole * size.h + row * kTileCols);
  }
}

void finish_row(float* c, const float* bias, Act act, int64_t count) {
  for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
    const auto value = bias == nullptr ? LoadU(tag, c + i) : Add(LoadU(tag, c + i), LoadU(tag, bias + i));
    StoreU(activate(act, tag, value), tag, c + i);
  });
}

Extent tile_size() { return {kTileRows, kTileCols}; }

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(multiply_block);
HWY_EXPORT(transpose);
HWY_EXPORT(pack);
HWY_EXPORT(finish_row);
HWY_EXPORT(tile_size);

Extent cpu::register_tile() { return HWY_DYNAMIC_DISPATCH(tile_size)(); }

void cpu::pack_panels(const Strided& matrix, Extent size, float* panels) {
  HWY_DYNAMIC_DISPATCH(pack)(matrix, size, panels);
}

void cpu::copy_transposed(const Strided& matrix, Extent size, float* to, int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(transpose)(matrix, size, to, pitch);
}

void cpu::multiply(const Block& block) { HWY_DYNAMIC_DISPATCH(multiply_block)(block); }

void cpu::finish(const Matmul& matmul, const MatmulOperands& operands, Span rows, Span cols) {
  const View c = operands.c.view;
  const float* bias = operands.bias == nullptr ? nullptr : operands.bias + cols.begin;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (bias != nullptr || matmul.act != Act::none) {
      HWY_DYNAMIC_DISPATCH(finish_row)(c.row(row) + cols.begin, bias, matmul.act, cols.size());
    }
    if (cols.end == matmul.n) std::fill(c.row(row) + matmul.n, c.row(row + 1), 0.0F);
  }
}

}  // namespace ringlet
#endif
