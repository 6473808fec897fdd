// A register tile of the product stays in vector registers while the loop runs over the depth: a step loads one row of
// a panel of b and broadcasts one element from each of the tile's rows of a. Bound by multiply-adds.
#include "kernels/cpu/gemm.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using cpu::Gather;
using cpu::Panels;
using cpu::Product;

// 12 sums fill AVX2's 16 registers. With 32 registers the limit is the general ones: each row of a takes a pointer.
constexpr int64_t kTileRows = HWY_ARCH_X86 && kLanes < 16 ? 6 : 8;
constexpr int64_t kPanelWidth = 2 * kLanes;

// The tile's corner in the product, and the part of the depth to sum over.
struct Tile {
  int64_t row;
  int64_t col;
  Span depth;
};

// Loads and stores of the first `count` lanes, for rows that end within a vector.
HWY_INLINE Vec<Floats> load_some(const float* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return LoadU(Floats(), from);
  HWY_ALIGN float lanes[kLanes] = {};
  std::copy_n(from, count, lanes);
  return Load(Floats(), lanes);
}

HWY_INLINE void store_some(Vec<Floats> value, float* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return StoreU(value, Floats(), to);
  HWY_ALIGN float lanes[kLanes];
  Store(value, Floats(), lanes);
  std::copy_n(lanes, count, to);
}

// Adds one vector's column of the tile to the product. The last part of the depth also applies bias and activation.
HWY_INLINE void write_column(const Vec<Floats> (&sums)[kTileRows], const Tile& tile, int64_t col, const Panels& b,
                             const Product& c) {
  const Floats tag;
  const bool adds = c.accumulate || tile.depth.begin > 0;
  const bool last = tile.depth.end == b.rows;
  const bool rectifies = last && c.act == Act::relu;
  const int64_t rows = std::ssize(c.rows) - tile.row;
  const int64_t room = c.width - col;
  const auto real = FirstN(tag, std::min(b.cols - col, kLanes));
  const auto bias = last && c.bias != nullptr ? load_some(c.bias + col, b.cols - col) : Zero(tag);
  const int64_t* offsets = &c.rows[tile.row];
  float* base = c.base + col;
#pragma GCC unroll 8
  for (int64_t i = 0; i < kTileRows; ++i) {
    if (i >= rows) break;
    auto value = Add(sums[i], bias);
    if (adds) value = Add(value, load_some(base + offsets[i], room));
    if (rectifies) value = relu(tag, value);
    store_some(IfThenElseZero(real, value), base + offsets[i], room);
  }
}

template <int kVectors>
HWY_NOINLINE void multiply_tile(const Gather& a, const Panels& b, const Product& c, const Tile& tile) {
  const Floats tag;
  const float* rows[kTileRows];
  Vec<Floats> sums[kVectors][kTileRows];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kTileRows; ++i) {
    rows[i] = a.base + a.rows[std::min(tile.row + i, std::ssize(a.rows) - 1)];  // Spare rows repeat the last one.
    for (int v = 0; v < kVectors; ++v) sums[v][i] = Zero(tag);
  }

  const float* panel = b.data + tile.col * b.rows + tile.depth.begin * kPanelWidth;
#pragma GCC unroll 4
  for (const int64_t offset : a.cols.subspan(tile.depth.begin, tile.depth.size())) {
    Vec<Floats> from_b[kVectors];
    for (int v = 0; v < kVectors; ++v) from_b[v] = Load(tag, panel + v * kLanes);
    panel += kPanelWidth;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kTileRows; ++i) {
      const auto from_a = Set(tag, rows[i][offset]);
      for (int v = 0; v < kVectors; ++v) sums[v][i] = MulAdd(from_a, from_b[v], sums[v][i]);
    }
  }

#pragma GCC unroll 2
  for (int v = 0; v < kVectors; ++v) write_column(sums[v], tile, tile.col + v * kLanes, b, c);
}

// A row of tiles reuses its few rows of a from the L1 cache, while b's block streams from L2.
void multiply_block(const Gather& a, const Panels& b, const Product& c, Span rows, Span cols, Span depth) {
  for (int64_t row = rows.begin; row < rows.end; row += kTileRows) {
    for (int64_t col = cols.begin; col < cols.end; col += kPanelWidth) {
      if (cols.end - col > kLanes) {
        multiply_tile<2>(a, b, c, {row, col, depth});
      } else {
        multiply_tile<1>(a, b, c, {row, col, depth});
      }
    }
  }
}

// A few rows at a time, so that both the matrix and the panels are walked in runs of whole cache lines.
void pack_rows(const Gather& matrix, Span rows, float* packed) {
  constexpr int64_t kRowsAtOnce = 8;
  const Floats tag;
  for (int64_t first = rows.begin; first < rows.end; first += kRowsAtOnce) {
    for (int64_t col = 0; col < std::ssize(matrix.cols); col += kPanelWidth) {
      const int64_t* offsets = &matrix.cols[col];
      const int64_t width = std::min(kPanelWidth, std::ssize(matrix.cols) - col);
      const bool contiguous = offsets[width - 1] - offsets[0] == width - 1;
      for (int64_t row = first; row < std::min(first + kRowsAtOnce, rows.end); ++row) {
        const float* from = matrix.base + matrix.rows[row];
        float* to = packed + col * std::ssize(matrix.rows) + row * kPanelWidth;
        if (contiguous && width == kPanelWidth) {
          for (int64_t j = 0; j < kPanelWidth; j += kLanes) Store(LoadU(tag, from + offsets[0] + j), tag, to + j);
        } else {
          for (int64_t j = 0; j < kPanelWidth; ++j) to[j] = j < width ? from[offsets[j]] : 0;
        }
      }
    }
  }
}

Extent tile_size() { return {kTileRows, kPanelWidth}; }

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(multiply_block);
HWY_EXPORT(pack_rows);
HWY_EXPORT(tile_size);

namespace cpu {
namespace {

constexpr int64_t kBlockCols = 192;
constexpr int64_t kBlockFloats = 48 * 1024;  // Of b: well within the L2 cache of any recent core.
constexpr int64_t kBlockTiles = 32;          // Rows of tiles in a task, at most.
constexpr int64_t kTasksPerThread = 8;       // So that threads finish close together.

// The size of the fewest equal parts of `total` that are no larger than `limit`.
int64_t even_part(int64_t total, int64_t limit) { return ceil_div(total, ceil_div(total, limit)); }

Span part(int64_t index, int64_t size, int64_t total) { return {index * size, std::min((index + 1) * size, total)}; }

}  // namespace

Offsets strided_offsets(int64_t* table, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) table[i] = i * stride;
  return {table, table + count};
}

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(tile_size)().w; }

Panels pack(const Threads& threads, const Gather& matrix, float* packed) {
  threads.split(std::ssize(matrix.rows), std::ssize(matrix.cols), [&](int64_t first, int64_t count) {
    HWY_DYNAMIC_DISPATCH(pack_rows)(matrix, {first, first + count}, packed);
  });
  return {packed, std::ssize(matrix.rows), std::ssize(matrix.cols)};
}

void multiply(const Threads& threads, const Gather& a, const Panels& b, const Product& c) {
  const Extent tile = HWY_DYNAMIC_DISPATCH(tile_size)();
  const int64_t rows = std::ssize(a.rows);
  const int64_t block_cols = round_up(even_part(b.cols, kBlockCols), tile.w);
  const int64_t block_depth = even_part(b.rows, kBlockFloats / block_cols);
  const int64_t col_blocks = ceil_div(b.cols, block_cols);
  const int64_t tiles_per_task = ceil_div(rows, tile.h) * col_blocks / (kTasksPerThread * threads.count());
  const int64_t block_rows = tile.h * std::clamp<int64_t>(tiles_per_task, 1, kBlockTiles);
  const int64_t row_blocks = ceil_div(rows, block_rows);
  const int64_t written = std::min(c.width, round_up(b.cols, tile.w / 2));  // Tiles write whole vectors.

  threads.run(row_blocks * col_blocks, [&](int64_t task) {
    const Span task_rows = part(task % row_blocks, block_rows, rows);
    const Span task_cols = part(task / row_blocks, block_cols, b.cols);
    for (int64_t i = 0; i * block_depth < b.rows; ++i) {
      HWY_DYNAMIC_DISPATCH(multiply_block)(a, b, c, task_rows, task_cols, part(i, block_depth, b.rows));
    }
    if (task_cols.end < b.cols || written == c.width) return;
    for (int64_t i = task_rows.begin; i < task_rows.end; ++i)
      std::fill_n(c.base + c.rows[i] + written, c.width - written, 0.0F);
  });
}

}  // namespace cpu
}  // namespace ringlet
#endif
