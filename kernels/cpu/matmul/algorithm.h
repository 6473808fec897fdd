// The CPU has three ways to multiply matrices. matmul.cpp picks one by a rule of shape.
#pragma once

#include <span>

#include "kernels/cpu/threads.h"
#include "kernels/matmul.h"

namespace ringlet::cpu {

// A stored matrix or its transpose: one of the two steps is 1.
struct Strided {
  const float* data = nullptr;
  int64_t row_step = 0;
  int64_t col_step = 1;

  const float* at(int64_t row, int64_t col) const { return data + row * row_step + col * col_step; }
  Strided from(int64_t row, int64_t col) const { return {at(row, col), row_step, col_step}; }
  Strided transposed() const { return {data, col_step, row_step}; }

  // The memory under a block.
  View stored(Span rows, Span cols) const {
    if (col_step != 1) return transposed().stored(cols, rows);
    return {const_cast<float*>(at(rows.begin, cols.begin)), DType::f32, rows.size(), cols.size(), row_step};
  }
};

// a is m x k and b is k x n, however they are stored.
struct MatmulOperands {
  Strided a;
  Strided b;
  const float* bias;
  Slot c;

  MatmulOperands(const Matmul& matmul, View stored_a, View stored_b, View optional_bias, Slot result);
};

struct MatmulAlgorithm {
  const char* name;
  bool (*handles)(const Matmul& matmul);
  int64_t (*workspace_bytes)(const Threads& threads, const Matmul& matmul);
  void (*multiply)(const Threads& threads, const Matmul& matmul, const MatmulOperands& operands, void* workspace);
};

extern const MatmulAlgorithm kBlockedMatmul;     // Handles every shape.
extern const MatmulAlgorithm kTransposedMatmul;  // A dense layer's forward pass.
extern const MatmulAlgorithm kDotsMatmul;        // The same for a handful of rows or columns.

std::span<const MatmulAlgorithm* const> matmul_algorithms();

// By the rule of shape in matmul.cpp.
const MatmulAlgorithm& fastest_algorithm(const Matmul& matmul);

}  // namespace ringlet::cpu
