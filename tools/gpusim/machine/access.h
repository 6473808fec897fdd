// A warp's loads and stores in any state space, checked and counted.
#pragma once

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {

constexpr uint32_t kMaxAccessBytes = 16;
using LaneBytes = std::array<uint8_t, kWarpSize * kMaxAccessBytes>;

// A shared address names a block of the cluster in its top byte: its rank plus 1, or 0 for the thread's own block.
constexpr int kRankShift = 24;
constexpr uint32_t offset_in_block(uint64_t address) { return address & ((1 << kRankShift) - 1); }
constexpr uint32_t in_block(uint32_t rank, uint64_t address) {
  return (rank + 1) << kRankShift | offset_in_block(address);
}
Block& block_at(Warp& warp, int lane, uint32_t address);

inline Accessor by_warp(Warp& warp, const Instruction& instruction, bool atomic = false) {
  return {warp, instruction, warp.epoch, atomic};
}

inline Lanes<uint64_t> addresses_of(Warp& warp, const Address& address) {
  Lanes<uint64_t> result;
  if (address.wide) {
    const Lanes<uint64_t>& base = warp.values<uint64_t>(address.base);
    for (int lane = 0; lane < kWarpSize; ++lane) result[lane] = base[lane] + address.offset;
  } else {
    const Lanes<uint32_t>& base = warp.values<uint32_t>(address.base);
    for (int lane = 0; lane < kWarpSize; ++lane) result[lane] = base[lane] + static_cast<uint32_t>(address.offset);
  }
  return result;
}

// Lane i moves `size` bytes, a power of two, between its address and `data + i * size`.
void load(const Accessor& who, Space space, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size, uint8_t* data);
void store(const Accessor& who, Space space, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size,
           const uint8_t* data);

// One thread's access to any number of bytes at a generic address. These are not counted.
void read_bytes(const Accessor& who, int lane, uint64_t address, uint64_t size, void* data);
void write_global_bytes(const Accessor& who, int lane, uint64_t address, uint64_t size, const void* data);

void check_alignment(int lane, uint64_t address, uint32_t alignment, std::string_view what);

}  // namespace gpusim
