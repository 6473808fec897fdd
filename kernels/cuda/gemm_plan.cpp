#include "kernels/cuda/gemm_plan.h"

#include <algorithm>
#include <limits>

namespace ringlet::cuda {
namespace {

// Costs are in multiply-adds. These are estimates from instruction counts, not tuned on hardware.
constexpr int64_t kLoadCost = 16;      // Bringing one element of an operand to the registers that multiply it.
constexpr int64_t kEpilogueCost = 32;  // Finishing one element of the result, or writing and reading a partial one.
constexpr int64_t kMinSplitDepth = 4 * kEpilogueCost;

int64_t count_tiles(const GemmSize& size, const TileShape& tile) {
  return ceil_div(size.m, tile.rows) * ceil_div(size.n, tile.cols);
}

// As many splits as can all run at once.
GemmPlan split_to_fill(const GemmSize& size, int choice, const TileShape& tile, int multiprocessors) {
  const int64_t room = multiprocessors * tile.resident / count_tiles(size, tile);
  const int64_t splits = std::min(room, size.k / kMinSplitDepth);
  if (splits <= 1) return {choice, tile, 1, size.k};
  const int64_t depth = round_up(ceil_div(size.k, splits), tile.depth);
  return {choice, tile, ceil_div(size.k, depth), depth};
}

// The work of the busiest multiprocessor. Large tiles load less for each multiply-add; small ones waste less at ragged
// edges and share out more evenly.
int64_t cost(const GemmSize& size, const GemmPlan& plan, int multiprocessors) {
  const int64_t area = plan.tile.rows * plan.tile.cols;
  const int64_t step = area + kLoadCost * (plan.tile.rows + plan.tile.cols);
  const int64_t blocks = ceil_div(count_tiles(size, plan.tile) * plan.splits, multiprocessors);
  return blocks * (step * plan.split_depth + area * kEpilogueCost);
}

}  // namespace

GemmPlan plan_gemm(const GemmSize& size, std::initializer_list<TileShape> shapes, int multiprocessors) {
  GemmPlan best{};
  int64_t least = std::numeric_limits<int64_t>::max();
  int choice = 0;
  for (const TileShape& tile : shapes) {
    const GemmPlan plan = split_to_fill(size, choice++, tile, multiprocessors);
    if (const int64_t work = cost(size, plan, multiprocessors); work < least) {
      best = plan;
      least = work;
    }
  }
  return best;
}

View partial_results(const GemmSize& size, const GemmPlan& plan, void* workspace) {
  if (plan.splits == 1) return {};
  return {workspace, DType::f32, plan.splits * size.m, size.n, round_up(size.n, 4)};
}

}  // namespace ringlet::cuda
