// The product of blocks that fit in a core's caches, on one thread: what the algorithms here are built from.
#pragma once

#include "kernels/cpu/blocking/caches.h"
#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/matmul/algorithm.h"

namespace ringlet::cpu {

constexpr int64_t kMostDepth = 512;                    // Of a block.
constexpr int64_t kMostPanelFloats = kFloatsInL2 / 2;  // Of b. The rest is for the a and c that pass through.

// The part of c that is summed in registers.
Extent register_tile();

// Copies a matrix into panels as wide as a register tile, each stored row after row. Zeros fill up the last.
void pack_panels(const Strided& matrix, Extent size, float* panels);

// to[i * pitch + j] = matrix(i, j), for a matrix that is stored column after column.
void copy_transposed(const Strided& matrix, Extent size, float* to, int64_t pitch);

// c = a b, or c += a b, where c is `size` large and the products sum over `depth`.
struct Block {
  Extent size;
  int64_t depth = 0;
  Strided a;
  const float* panels = nullptr;
  float* c = nullptr;
  int64_t c_pitch = 0;
  bool adds = false;
  View ahead;  // Memory that is needed next, to be fetched bit by bit meanwhile.
  View also_ahead;
};

void multiply(const Block& block);

// c = act(c + bias) in these rows and columns. If they are the last columns, also clears the padding.
void finish(const Matmul& matmul, const MatmulOperands& operands, Span rows, Span cols);

}  // namespace ringlet::cpu
