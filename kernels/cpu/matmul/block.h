// The product of blocks that fit in a core's caches, on one thread: what the algorithms here are built from.
#pragma once

#include <algorithm>

#include "kernels/cpu/matmul/algorithm.h"

namespace ringlet::cpu {

constexpr int64_t kLineFloats = 16;  // Of a cache line.
constexpr int64_t kMostDepth = 512;  // Of a block.
constexpr int64_t kCachedFloats =
    64 * 1024;  // What a core's L2 cache keeps of b, beside the a and c that pass through.

// The part of c that is summed in registers.
Extent register_tile();

// Cuts [0, total) into the fewest parts of at most `limit`, as equal as they can be at multiples of `unit`.
struct Parts {
  int64_t total;
  int64_t size;

  Parts(int64_t length, int64_t limit, int64_t unit = 1)
      : total(length), size(round_up(ceil_div(length, ceil_div(length, limit)), unit)) {}

  int64_t count() const { return ceil_div(total, size); }
  Span operator[](int64_t i) const { return {std::min(i * size, total), std::min((i + 1) * size, total)}; }
};

// Copies a matrix into panels as wide as a register tile, each stored row after row. Zeros fill up the last.
void pack_panels(const Strided& matrix, Extent size, float* panels);

// to[i * pitch + j] = matrix(i, j), for a matrix that is stored column after column.
void copy_transposed(const Strided& matrix, Extent size, float* to, int64_t pitch);

// c = a b, or c += a b, where c is `size` large and the products sum over `depth`.
struct Block {
  Extent size;
  int64_t depth = 0;
  Strided a;  // Stored row after row.
  const float* panels = nullptr;
  float* c = nullptr;
  int64_t c_pitch = 0;
  bool adds = false;
  View ahead;  // Memory that is needed next, to be fetched bit by bit meanwhile.
};

void multiply(const Block& block);

// c = act(c + bias) in these rows and columns. If they are the last columns, also clears the padding.
void finish(const Matmul& matmul, const MatmulOperands& operands, Span rows, Span cols);

}  // namespace ringlet::cpu
