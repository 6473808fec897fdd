#pragma once

namespace ringlet::cuda::ladder {

constexpr int kOwn = 8;  // Rows, and columns, of the result that one thread keeps in registers.

// 64 multiply-adds from 16 values. Arrays stay in registers only if all subscripts are constants: hence the unrolling.
__device__ inline void add_outer_product(const float (&column)[kOwn], const float (&row)[kOwn],
                                         float (&sums)[kOwn][kOwn]) {
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
#pragma unroll
    for (int j = 0; j < kOwn; ++j) sums[i][j] += column[i] * row[j];
  }
}

}  // namespace ringlet::cuda::ladder
