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
  int resident;  // Blocks that a multiprocessor has the registers and the shared memory for.
};

// Split-K: when there are too few tiles to fill the GPU, several blocks share a tile and each sums a part of k.
struct GemmPlan {
  int choice = 0;  // Which of the shapes.
  TileShape tile;
  int64_t splits = 1;
  int64_t split_depth = 0;  // The part of k in each split; whole tiles.
};

// The splits' parts are added up this many at a time, so that no block has to read very many. A power of two.
constexpr int kFanIn = 8;

// In multiply-adds of the main loop. These are estimates from instruction counts and data rates, not tuned on hardware.
struct GemmCosts {
  int64_t load;   // Bringing one element of an operand to the registers that multiply it.
  int64_t store;  // Finishing one element of the result, or writing or reading one of a part.
};

constexpr GemmCosts kSimtCosts{.load = 16, .store = 32};
constexpr GemmCosts kMmaCosts{.load = 64, .store = 64};

GemmPlan plan_gemm(const GemmSize& size, std::initializer_list<TileShape> shapes, const GemmCosts& costs,
                   int multiprocessors);

// The workspace: a whole tile of f32 for each block, or nothing if the sum is not split.
int64_t parts_bytes(const GemmSize& size, const GemmPlan& plan);

}  // namespace ringlet::cuda
