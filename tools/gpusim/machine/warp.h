// A warp: its registers, and which of its lanes are where in the code.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "tools/gpusim/machine/kernel.h"
#include "tools/gpusim/machine/ordering.h"

namespace gpusim {

struct Block;
struct Cluster;

// Registers narrower than 32 bits take 32 all the same.
template <class T>
using Stored = std::conditional_t<sizeof(T) >= 4, T, std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>;

template <class T>
T value_in(const Lanes<Stored<T>>& values, int lane) {
  return static_cast<T>(values[lane]);
}

template <class T>
T value_in(Mask predicate, int lane) {
  return has(predicate, lane);
}

// Why a group of lanes is not running.
enum class Wait : uint8_t {
  nothing,
  next_turn,  // It polls, so others must get to run.
  lanes,      // For the other lanes of a warp-wide instruction to reach that instruction.
  syncwarp,   // For the other lanes to reach any __syncwarp.
  barrier,
  cluster,
};

class Warp {
 public:
  Warp(Cluster& cluster, Block& block, int index);

  void reset();  // For the next block.
  void run();    // Until every lane has exited or waits.

  // Registers.
  template <class T>
  Lanes<Stored<T>>& values(Slot slot) {
    return *reinterpret_cast<Lanes<Stored<T>>*>(registers_ + slot);
  }

  Mask& predicate(Slot slot) { return *reinterpret_cast<Mask*>(registers_ + slot); }

  template <class T>
  const auto& storage_of(Slot slot) {
    if constexpr (std::is_same_v<T, bool>) {
      return predicate(slot);
    } else {
      return values<T>(slot);
    }
  }

  template <class T>
  T get(Slot slot, int lane) {
    return value_in<T>(storage_of<T>(slot), lane);
  }

  template <class T>
  void set(Slot slot, const Lanes<T>& result, Mask lanes) {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    Lanes<Bits>& target = values<Bits>(slot);
    for (int lane = 0; lane < kWarpSize; ++lane) {  // Without a branch, so that it vectorises.
      const Bits keep = Bits{lanes >> lane & 1} - 1;
      target[lane] = (target[lane] & keep) | (std::bit_cast<Bits>(result[lane]) & ~keep);
    }
  }

  void set_predicate(Slot slot, Mask result, Mask lanes) {
    predicate(slot) = (predicate(slot) & ~lanes) | (result & lanes);
  }

  // Control flow. Lanes that an instruction does not send elsewhere go on to the next one.
  Mask running() const { return running_; }
  void send(Mask lanes, const Instruction* to, Wait wait = Wait::nothing);
  void jump(Mask lanes, const Instruction& from, uint32_t statement);
  void exit(Mask lanes);
  void wake(Wait wait);
  Mask waiting(Wait wait) const;
  void step_over(Wait wait, Mask lanes);  // Lets waiting lanes go on after the instruction that they wait at.

  // Whether all living lanes of `members` are here. If not, `lanes` wait, and run the instruction again with the rest.
  bool gather(const Instruction& instruction, Mask lanes, Mask members = kAllLanes);

  // Ends the epoch, so that what the warp has done so far can be passed on with its knowledge.
  void end_epoch();
  void publish();  // The same, and that knowledge may then go to other clusters too. See global_races.h.

  std::string describe(int lane) const;  // "thread (3,0,0)"
  std::string describe_waits() const;

  Cluster& cluster;
  Block& block;
  const int index;  // Within the block.
  Mask alive = 0;
  Mask early = 0;  // The lanes that may be running beside the kernel before, and have not waited for it.
  std::vector<uint8_t> local_memory;  // One lane's after another.

  Epoch epoch = 0;
  Knowledge knowledge;
  AsyncGroups copies{Agent::cp_async};
  AsyncGroups tma_stores{Agent::tma_store};
  AsyncGroups products{Agent::wgmma};
  std::vector<Epoch> product_using;  // By register: the last wgmma that uses it. Empty before the first wgmma.fence.
  const Instruction* product_at = nullptr;  // The wgmma at which it waits for its warpgroup.
  uint32_t cluster_arrivals = 0;            // At the cluster's barrier, so far.
  uint32_t cluster_waits = 0;

 private:
  struct Group {
    const Instruction* at;
    Mask lanes;
    Wait wait;
  };
  struct alignas(64) CacheLine {
    std::array<uint8_t, 64> bytes;
  };

  const Instruction* pick_lanes();

  std::vector<CacheLine> storage_;
  uint8_t* registers_;
  std::vector<Group> groups_;  // All living lanes but the running ones.
  Mask running_ = 0;
  const Instruction* stop_ = nullptr;  // Where the running lanes may meet others.
  int jumps_left_ = 0;
};

}  // namespace gpusim
