#include "tools/gpusim/machine/launch.h"

#include <numeric>
#include <random>

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {
namespace {

// Warps that only poll for this many rounds, while nothing else happens, will do so for ever.
constexpr int kPatience = 1000;

// Shuffled orders differ from launch to launch, and are the same in every run.
class Order {
 public:
  Order(uint64_t count, bool shuffled) : indices_(shuffled ? count : 0) {
    static std::mt19937 bits;
    std::iota(indices_.begin(), indices_.end(), 0);
    std::ranges::shuffle(indices_, bits);
  }

  uint64_t operator[](uint64_t turn) const { return indices_.empty() ? turn : indices_[turn]; }

 private:
  std::vector<uint64_t> indices_;
};

void start(Cluster& cluster, Dim position) {
  const Dim shape = cluster.launch.cluster;
  cluster.timeline.agents.clear();
  cluster.timeline.agent_of.resize(1);
  cluster.arrived_warps = 0;
  cluster.phase = 0;
  cluster.gathering.clear();
  for (Block& block : cluster.blocks) {
    const Dim within = shape.position_of(block.rank);
    block.position = {position.x * shape.x + within.x, position.y * shape.y + within.y,
                      position.z * shape.z + within.z};
    block.shared.reset();
    block.living_warps = static_cast<int>(block.warps.size());
    block.settled = 1;
    block.departed.clear();
    block.mbarriers.clear();
    for (Barrier& barrier : block.barriers) {
      if (barrier.arrived != 0) barrier = {};
    }
    for (Warp& warp : block.warps) warp.reset();
  }
}

[[noreturn]] void report_deadlock(const Cluster& cluster) {
  std::string waits;
  for (const Block& block : cluster.blocks) {
    for (const Warp& warp : block.warps) waits += warp.describe_waits();
  }
  fail("barrier deadlock: every thread that is left waits for another\n  in kernel {}{}", cluster.kernel.name, waits);
}

void run(Cluster& cluster) {
  for (int idle_rounds = 0; idle_rounds < kPatience;) {
    const uint64_t progress = cluster.progress;
    int living_warps = 0;
    for (Block& block : cluster.blocks) {
      for (Warp& warp : block.warps) {
        if (warp.alive != 0) warp.run();
      }
      living_warps += block.living_warps;
    }
    if (living_warps == 0) return;
    idle_rounds = cluster.progress == progress ? idle_rounds + 1 : 0;
  }
  report_deadlock(cluster);
}

}  // namespace

Block::Block(Cluster& cluster, uint32_t rank)
    : rank(rank), shared(cluster.kernel, cluster.launch.dynamic_shared_bytes) {
  const int threads = static_cast<int>(cluster.launch.block.volume());
  for (int index = 0; index * kWarpSize < threads; ++index) warps.emplace_back(cluster, *this, index);
}

void run_kernel(Kernel& kernel, const Launch& launch, const GlobalMemory& memory) {
  ++kernel.launches;
  kernel.blocks += launch.grid.volume();
  GlobalRaces races;
  Cluster cluster{.kernel = kernel, .launch = launch, .memory = memory, .races = races};
  for (uint32_t rank = 0; rank < launch.cluster.volume(); ++rank) cluster.blocks.emplace_back(cluster, rank);
  const Dim clusters{launch.grid.x / launch.cluster.x, launch.grid.y / launch.cluster.y,
                     launch.grid.z / launch.cluster.z};
  const Order order(clusters.volume(), launch.shuffled);
  for (uint64_t turn = 0; turn < clusters.volume(); ++turn) {
    start(cluster, clusters.position_of(order[turn]));
    run(cluster);
    races.leave(cluster);
  }
}

}  // namespace gpusim
