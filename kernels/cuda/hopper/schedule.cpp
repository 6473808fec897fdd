#include "kernels/cuda/hopper/schedule.h"

#include <algorithm>
#include <vector>

#include "kernels/cuda/hopper/tensor_maps.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda::hopper {
namespace {

constexpr Rectangle kClusters[] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}};
constexpr int kBandTiles = 16;
constexpr int64_t kMinSplitSteps = 4;

// In clocks of one multiprocessor. These are estimates from data rates, not tuned on hardware.
constexpr double kProductCost = 128;   // Of two boxes.
constexpr double kSharedCost = 64;     // One box into or out of shared memory.
constexpr double kFetchCost = 180;     // One box from L2, while every multiprocessor fetches.
constexpr double kTrafficCost = 16;    // The same where that is not the limit: L2 also serves other streams.
constexpr double kStoreCost = 200;     // One box of the result.
constexpr double kPartCost = 1000;     // Writing one box of partial sums, and reading it again.
constexpr double kMeetingCost = 2000;  // The splits of a tile wait for each other,
constexpr double kSplitCost = 250;     // and their parts are read a few at a time.

// How many clusters are sure to run at once, with a block to a multiprocessor. A cluster lies within one of up to eight
// groups of multiprocessors, whose sizes are even but differ from chip to chip. So pairs fill a GPU, but larger
// clusters may leave some of each group over. Only speed depends on this.
int resident_clusters(Rectangle cluster, int multiprocessors) {
  constexpr int kGroups = 8;
  return std::max(multiprocessors - kGroups * std::max(cluster.area() - 2, 0), 0) / cluster.area();
}

Schedule cut(const Boxes& size, Rectangle tile, Rectangle cluster, int64_t splits, int resident) {
  const int64_t down = ceil_div(size.down, int64_t{tile.tall} * cluster.tall);
  const int64_t across = ceil_div(size.across, int64_t{tile.wide} * cluster.wide);
  const int64_t band_height = std::min<int64_t>(kBandTiles / cluster.tall, down);
  const int64_t last_band = (down - 1) / band_height;
  return {.tile = tile,
          .cluster = cluster,
          .steps = static_cast<int>(size.deep),
          .splits = Divisor(splits),
          .areas = Divisor(down * across),
          .clusters = static_cast<int>(std::min<int64_t>(down * across * splits, resident)),
          .band_areas = Divisor(band_height * across),
          .band_height = Divisor(band_height),
          .last_band = static_cast<int>(last_band),
          .last_band_height = Divisor(down - last_band * band_height)};
}

// All splits run at once, each has some steps to take, and each piece of the result has a counter.
int64_t most_splits(const Boxes& size, int areas, int resident) {
  if (size.down * size.across * kPiecesPerBox > kCounters) return 1;
  return std::max<int64_t>(std::min<int64_t>(resident / areas, size.deep / kMinSplitSteps), 1);
}

// The time of the busiest multiprocessor. A step is bound by the tensor cores, by shared memory or by L2.
double cost(const Schedule& schedule, int multiprocessors) {
  const auto [tall, wide] = schedule.tile;
  const int splits = schedule.splits.value();
  const double fetched = 1.0 * tall / schedule.cluster.wide + 1.0 * wide / schedule.cluster.tall;
  const int written_and_read = (tall + wide) + tall * (1 + wide);
  const double step = std::max({tall * wide * kProductCost, written_and_read * kSharedCost,
                                fetched * kFetchCost * schedule.blocks() / multiprocessors});
  double task = schedule.first_step(1) * (step + fetched * kTrafficCost) + tall * wide * kStoreCost;
  if (splits > 1) task += tall * wide * kPartCost + kMeetingCost + splits * kSplitCost;
  return static_cast<double>(ceil_div(schedule.jobs(), schedule.clusters)) * task;
}

}  // namespace

Schedule plan(const Boxes& size, std::initializer_list<Rectangle> tiles, int multiprocessors) {
  std::vector<Schedule> choices;
  for (const Rectangle tile : tiles) {
    for (const Rectangle cluster : kClusters) {
      const int resident = resident_clusters(cluster, multiprocessors);
      const bool has_neighbours =
          size.down > int64_t{tile.tall} * (cluster.tall - 1) && size.across > int64_t{tile.wide} * (cluster.wide - 1);
      if (resident == 0 || !has_neighbours) continue;
      const Schedule whole = cut(size, tile, cluster, 1, resident);
      choices.push_back(whole);
      for (int64_t splits = most_splits(size, whole.areas.value(), resident); splits > 1; splits = splits * 3 / 4) {
        choices.push_back(cut(size, tile, cluster, splits, resident));
      }
    }
  }
  return std::ranges::min(choices, {}, [&](const Schedule& choice) { return cost(choice, multiprocessors); });
}

}  // namespace ringlet::cuda::hopper
