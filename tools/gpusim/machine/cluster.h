// The blocks that run together: one, unless the kernel is launched in clusters.
#pragma once

#include <deque>
#include <map>

#include "tools/gpusim/machine/global_races.h"
#include "tools/gpusim/machine/launch.h"
#include "tools/gpusim/machine/shared_memory.h"
#include "tools/gpusim/machine/warp.h"

namespace gpusim {

// One of a block's named barriers. Like the hardware's, it counts whole warps.
struct Barrier {
  struct Waiter {
    Warp* warp;
    const Instruction* instruction;
  };

  int arrived = 0;
  int expected = 0;  // 0 is every warp that has not exited.
  std::vector<Waiter> waiters;
  Knowledge knowledge;
  uint32_t voters = 0;  // For __syncthreads_count and its like.
  uint32_t votes = 0;
};

struct Mbarrier {
  int64_t expected = 0;
  int64_t pending = 0;
  int64_t pending_bytes = 0;
  uint64_t phase = 0;
  Epoch initialised = 0;
  Knowledge gathering;  // From the arrivals so far.
  Knowledge published;  // From the completed phases.
  Epoch last_load = 0;  // The TMA loads that report to an mbarrier are one agent.
};

struct Block {
  Block(Cluster& cluster, uint32_t rank);

  std::string describe() const { return "block " + position.describe(); }

  const uint32_t rank;  // Within the cluster.
  Dim position;
  SharedMemory shared;
  std::deque<Warp> warps;
  int living_warps = 0;
  Epoch settled = 1;   // The first epoch after the last barrier of the whole block.
  Knowledge departed;  // Of the warps that have exited.
  std::array<Barrier, 16> barriers;
  std::map<uint32_t, Mbarrier> mbarriers;  // By shared address.
};

struct Cluster {
  const Kernel& kernel;
  const Launch& launch;
  const GlobalMemory& memory;
  GlobalRaces& races;  // Of the whole launch.
  std::deque<Block> blocks;
  Timeline timeline;
  uint64_t progress = 0;  // Grows whenever something happens that could end another warp's wait.
  std::array<const Allocation*, 64> recent_allocations{};  // A guess for each instruction, by its index.

  // barrier.cluster
  int arrived_warps = 0;
  uint32_t phase = 0;
  Knowledge gathering;
  Knowledge published;
};

}  // namespace gpusim
