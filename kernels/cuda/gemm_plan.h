// The launch rule for matrix products. It looks at shapes and the number of multiprocessors, and never times anything.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "kernels/view.h"

namespace ringlet::cuda {

// An m x n result, each element a sum of k products.
struct GemmSize {
  int64_t m;
  int64_t n;
  int64_t k;
};

// A block computes rows x cols of the result, taking `depth` steps of k at a time.
struct TileShape {
  int rows;
  int cols;
  int depth;
  int resident;  // Blocks that a multiprocessor has the registers for.
};

// Split-K: when there are too few tiles to fill the GPU, several blocks share a tile and each sums a part of k.
struct GemmPlan {
  int choice = 0;  // Which of the shapes.
  TileShape tile;
  int64_t splits = 1;
  int64_t split_depth = 0;  // The part of k in each split; whole tiles.
};

GemmPlan plan_gemm(const GemmSize& size, std::initializer_list<TileShape> shapes, int multiprocessors);

// The splits' results, one m x n matrix below the other. Empty if there is only one.
View partial_results(const GemmSize& size, const GemmPlan& plan, void* workspace);

}  // namespace ringlet::cuda
