#include "kernels/cuda/hopper/schedule.h"

#include <vector>

#include "kernels/view.h"

namespace ringlet::cuda::hopper {
namespace {

// The unit of cost is the fetch of one box: only the widest tile multiplies for as long as it fetches. These are
// estimates from bytes moved, not tuned on hardware.
constexpr int64_t kFinishCost = 3;   // Storing one box of the result, or storing or loading a partial one.
constexpr int64_t kLaunchCost = 24;  // The kernel that adds up the splits.
constexpr int64_t kMinSplitSteps = 4;

Schedule cut(const Boxes& size, int tile_width, int64_t splits) {
  const int64_t steps_per_split = ceil_div(size.deep, splits);
  return {.tile_width = tile_width,
          .tiles_down = static_cast<int>(ceil_div(size.down, kConsumers)),
          .tiles_across = static_cast<int>(ceil_div(size.across, tile_width)),
          .steps = static_cast<int>(size.deep),
          .splits = static_cast<int>(ceil_div(size.deep, steps_per_split)),
          .steps_per_split = static_cast<int>(steps_per_split)};
}

// The work of the busiest multiprocessor.
int64_t cost(const Schedule& schedule, int multiprocessors) {
  const int64_t finish = kConsumers * schedule.tile_width * kFinishCost;
  const int64_t task = int64_t{schedule.steps_per_split} * (kConsumers + schedule.tile_width) + finish;
  return ceil_div(schedule.tasks(), multiprocessors) * task + (schedule.splits > 1 ? kLaunchCost + finish : 0);
}

}  // namespace

Schedule plan(const Boxes& size, std::initializer_list<int> tile_widths, int multiprocessors) {
  std::vector<Schedule> choices;
  for (const int width : tile_widths) {
    const Schedule whole = cut(size, width, 1);
    choices.push_back(whole);
    const int64_t splits = std::min<int64_t>(multiprocessors / whole.tiles(), size.deep / kMinSplitSteps);
    if (splits > 1) choices.push_back(cut(size, width, splits));
  }
  return std::ranges::min(choices, {}, [&](const Schedule& choice) { return cost(choice, multiprocessors); });
}

}  // namespace ringlet::cuda::hopper
