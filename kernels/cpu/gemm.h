// The matrix product behind all three passes of implicit_gemm.h.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/threads.h"
#include "kernels/descriptors.h"

namespace ringlet::cpu {

using Offsets = std::span<const int64_t>;

// A matrix whose element (i, j) is base[rows[i] + cols[j]]. That describes a stored matrix, its transpose, and the
// im2col matrix of a padded image (a window's corner plus a tap's place in the window), without copying any of them.
struct Gather {
  const float* base = nullptr;
  Offsets rows;
  Offsets cols;

  Gather transposed() const { return {base, cols, rows}; }
};

// Fills a table with 0, stride, 2 stride, ...
Offsets strided_offsets(int64_t* table, int64_t count, int64_t stride);

// A matrix cut into panels of panel_width() columns, each stored row after row, so that the product reads it in order.
struct Panels {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
};

int64_t panel_width();
inline int64_t packed_floats(int64_t rows, int64_t cols) { return rows * round_up(cols, panel_width()); }
Panels pack(const Threads& threads, const Gather& matrix, float* packed);  // `matrix.cols` must ascend.

// Where a product goes: row i starts at base[rows[i]].
struct Product {
  float* base = nullptr;
  Offsets rows;
  int64_t width = 0;  // Floats to write a row: the product's columns, then zeros.
  bool accumulate = false;
  const float* bias = nullptr;
  Act act = Act::none;
};

// c = act(a b + bias), with c's old value in the sum if it accumulates.
void multiply(const Threads& threads, const Gather& a, const Panels& b, const Product& c);

}  // namespace ringlet::cpu
