// Races in global memory between the threads of one launch.
//
// Within a cluster, accesses are ordered as in ordering.h. Between clusters there are only flags: words that are
// accessed atomically. Writing one releases what its warp knew at a __threadfence(), and reading it acquires all that
// has been released there. A flag counts as an agent of the reader's cluster whose epochs are its releases, so barriers
// pass that knowledge on like any other.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "tools/gpusim/machine/launch.h"
#include "tools/gpusim/machine/shared_memory.h"

namespace gpusim {

struct Cluster;

class GlobalRaces {
 public:
  void leave(const Cluster& cluster);  // Once it has ended.

  // `changed` has the lanes that write a value that was not there already.
  void read(const Accessor& who, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size);
  void write(const Accessor& who, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size, Mask changed);
  void touch_range(const Accessor& who, int lane, uint64_t address, uint64_t size, bool writes, bool changes);

 private:
  static constexpr uint64_t kPageBytes = 4096;

  struct Stamp {
    uint32_t epoch;  // Numbered across the launch. 0 is no access.
    uint32_t lane : 5;
    uint32_t atomic : 1;
    uint32_t writes : 1;
    uint32_t instruction : 25;
  };

  // Of all reads since the last write or barrier, two are kept. A thread that then writes is rarely both of them.
  // An atomic write orders nothing before it. So it keeps the plain write and the first atomic one among the reads.
  struct Cell {
    Stamp write;
    Stamp first_read;
    Stamp last_read;
  };

  struct Page {
    uint64_t number = 0;
    int shift = 0;  // A cell stands for 2^shift bytes: the narrowest access so far.
    std::vector<Cell> cells;
  };

  struct Release {
    uint32_t cluster;
    Clock known;
  };
  using Flag = std::vector<Release>;

  struct Access;

  Access begin(const Accessor& who, bool writes) const;
  Page& page_at(uint64_t address, int shift);
  void touch(Access& access, int lane, uint64_t address, int shift, bool changes);
  void check(Access& access, int lane, uint64_t address, Stamp earlier) const;
  bool knows(const Warp& warp, uint32_t epoch) const;
  uint32_t cluster_of(uint32_t epoch) const;
  void acquire(Warp& warp, uint64_t address);
  void release(Warp& warp, uint64_t address);

  std::unordered_map<uint64_t, Page> pages_;
  std::array<Page*, 1021> recent_{};  // By page number. The size is prime because strides are often powers of two.

  // What is kept of the clusters. The last is the running one, whose timeline still has its epochs.
  struct Origin {
    uint32_t agent;
    uint16_t block;  // Its rank.
    uint16_t warp;
  };
  struct Past {
    uint32_t first_epoch = 0;
    std::vector<std::pair<uint32_t, const Flag*>> flags;  // With the agent that stands for each.
    std::vector<Dim> blocks;
  };
  Origin origin_of(const Cluster& cluster, uint32_t epoch) const;

  std::vector<Past> clusters_ = std::vector<Past>(1);
  std::vector<Origin> origins_;               // By epoch.
  std::unordered_map<uint64_t, Flag> flags_;  // By address.
};

}  // namespace gpusim
