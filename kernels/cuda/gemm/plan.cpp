#include "kernels/cuda/gemm/plan.h"

#include <algorithm>
#include <limits>

#include "kernels/cuda/launch.h"

namespace ringlet::cuda {
namespace {

int64_t count_tiles(const GemmSize& size, const TileShape& tile) {
  return ceil_div(size.m, tile.rows) * ceil_div(size.n, tile.cols);
}

// As many splits as can all run at once, while each still has much more to multiply than to store.
GemmPlan split_to_fill(const GemmSize& size, int choice, const TileShape& tile, const GemmCosts& costs,
                       int multiprocessors) {
  const int64_t room = std::min(multiprocessors * tile.resident, kCounters) / count_tiles(size, tile);
  const int64_t splits = std::min(room, size.k / (4 * costs.store));
  if (splits <= 1) return {choice, tile, 1, size.k};
  const int64_t depth = round_up(ceil_div(size.k, splits), tile.depth);
  return {choice, tile, ceil_div(size.k, depth), depth};
}

// How many parts the block that finishes a tile has read, on its way up the tree of splits.
int64_t parts_read(int64_t splits) {
  return splits == 1 ? 0 : std::min<int64_t>(splits, kFanIn) + parts_read(ceil_div(splits, kFanIn));
}

// The work of the busiest multiprocessor. Large tiles load less for each multiply-add; small ones waste less at ragged
// edges and share out more evenly.
int64_t cost(const GemmSize& size, const GemmPlan& plan, const GemmCosts& costs, int multiprocessors) {
  const int64_t area = plan.tile.rows * plan.tile.cols;
  const int64_t step = area + costs.load * (plan.tile.rows + plan.tile.cols);
  const int64_t blocks = ceil_div(count_tiles(size, plan.tile) * plan.splits, multiprocessors);
  return blocks * step * plan.split_depth + (blocks + parts_read(plan.splits)) * area * costs.store;
}

}  // namespace

GemmPlan plan_gemm(const GemmSize& size, std::initializer_list<TileShape> shapes, const GemmCosts& costs,
                   int multiprocessors) {
  GemmPlan best{};
  int64_t least = std::numeric_limits<int64_t>::max();
  int choice = 0;
  for (const TileShape& tile : shapes) {
    const GemmPlan plan = split_to_fill(size, choice++, tile, costs, multiprocessors);
    if (const int64_t work = cost(size, plan, costs, multiprocessors); work < least) {
      best = plan;
      least = work;
    }
  }
  return best;
}

int64_t parts_bytes(const GemmSize& size, const GemmPlan& plan) {
  if (plan.splits == 1) return 0;
  return count_tiles(size, plan.tile) * plan.splits * plan.tile.rows * plan.tile.cols * size_of(DType::f32);
}

}  // namespace ringlet::cuda
