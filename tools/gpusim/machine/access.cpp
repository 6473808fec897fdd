#include "tools/gpusim/machine/access.h"

#include <cstring>

#include "tools/gpusim/machine/counters.h"

namespace gpusim {
namespace {

// Loads and stores differ only in the direction of the copy, and in whether their data is const.
template <class Byte>
constexpr bool kStores = std::is_const_v<Byte>;
template <class Byte>
constexpr std::string_view kVerb = kStores<Byte> ? "write" : "read";

Space space_of(uint64_t generic) {
  for (const Space space : {Space::shared, Space::local, Space::param}) {
    if (generic >> 32 == window_of(space) >> 32) return space;
  }
  return Space::global;
}

const Allocation& allocation_at(const Cluster& cluster, int lane, uint64_t address, uint64_t size,
                                std::string_view verb) {
  const Allocation* allocation = cluster.memory.find(address);
  if (allocation == nullptr || !allocation->holds(address, size)) {
    throw Fault(lane, "out of bounds: a {} of {} bytes at {:#x}, {}", verb, size, address,
                cluster.memory.describe(address));
  }
  if (allocation->on_device() && allocation->owner != cluster.launch.device) {
    throw Fault(lane, "out of bounds: a {} at {:#x}, which is on device {}, by a kernel on device {}", verb, address,
                allocation->owner, cluster.launch.device);
  }
  return *allocation;
}

// Kernels never overlap here, so this shows from the missing wait alone.
void check_not_early(const Warp& warp, Mask lanes, std::string_view verb) {
  if ((lanes & warp.early) == 0) return;
  throw Fault(first_lane(lanes & warp.early),
              "early start without a wait: a {} of global memory comes before griddepcontrol.wait, so the kernel "
              "before may still be running",
              verb);
}

[[noreturn]] void report_uninitialised(const Cluster& cluster, int lane, uint64_t address, uint64_t size) {
  throw Fault(lane, "uninitialised read: {} bytes at {:#x}, {}", size, address, cluster.memory.describe(address));
}

template <uint32_t kSize, class Byte>
void move_global(const Accessor& who, const Lanes<uint64_t>& addresses, Mask lanes, Byte* data) {
  using Bits = std::conditional_t<kSize == 16, uint16_t, uint8_t>;  // An aligned access has its bits in one of these.
  Cluster& cluster = who.warp.cluster;
  const size_t index = &who.instruction - cluster.kernel.code.data();
  const Allocation*& recent = cluster.recent_allocations[index % cluster.recent_allocations.size()];
  Allocation allocation = recent != nullptr ? *recent : Allocation{};
  Mask changed = 0;
  for (const int lane : each(lanes)) {
    const uint64_t address = addresses[lane];
    if (!allocation.holds(address, kSize)) [[unlikely]] {
      recent = &allocation_at(cluster, lane, address, kSize, kVerb<Byte>);
      allocation = *recent;
    }
    const uint64_t offset = address - allocation.address;
    if (allocation.written != nullptr) {
      Bits& written = *reinterpret_cast<Bits*>(allocation.written + offset / 8);
      const Bits mine = ((1U << kSize) - 1) << offset % 8;
      if constexpr (kStores<Byte>) written |= mine;
      if ((written & mine) != mine) report_uninitialised(cluster, lane, address, kSize);
    }
    if constexpr (kStores<Byte>) {
      if (std::memcmp(allocation.bytes + offset, data + lane * kSize, kSize) != 0) changed |= bit(lane);
      std::memcpy(allocation.bytes + offset, data + lane * kSize, kSize);
    } else {
      std::memcpy(data + lane * kSize, allocation.bytes + offset, kSize);
    }
  }
  if constexpr (kStores<Byte>) {
    cluster.races.write(who, addresses, lanes, kSize, changed);
  } else {
    cluster.races.read(who, addresses, lanes, kSize);
  }
  if (cluster.memory.footprint == nullptr || who.atomic) return;
  for (const int lane : each(lanes)) cluster.memory.record(addresses[lane], kSize, kStores<Byte>);
}

template <class Byte>
void move_shared(const Accessor& who, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size, Byte* data) {
  Lanes<uint32_t> offsets;
  for (int lane = 0; lane < kWarpSize; ++lane) offsets[lane] = offset_in_block(addresses[lane]);
  while (lanes != 0) {  // Once for each block that is addressed.
    const auto first = static_cast<uint32_t>(addresses[first_lane(lanes)]);
    Mask same_block = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      same_block |= static_cast<Mask>((static_cast<uint32_t>(addresses[lane]) ^ first) >> kRankShift == 0) << lane;
    }
    SharedMemory& memory = block_at(who.warp, first_lane(lanes), first).shared;
    if constexpr (kStores<Byte>) {
      memory.store(who, offsets, lanes & same_block, size, data);
    } else {
      memory.load(who, offsets, lanes & same_block, size, data);
    }
    lanes &= ~same_block;
  }
}

// Local memory and the kernel's parameters.
template <class Byte>
void move_private(Warp& warp, Space space, int lane, uint64_t address, uint64_t size, Byte* data) {
  const std::vector<uint8_t>& parameters = warp.cluster.launch.parameters;
  const bool local = space == Space::local;
  const uint64_t limit = local ? warp.local_memory.size() / kWarpSize : parameters.size();
  if (address > limit || size > limit - address || (kStores<Byte> && !local)) {
    throw Fault(lane, "out of bounds: a {} of {} bytes at byte {} of the {} bytes of {}", kVerb<Byte>, size,
                static_cast<int64_t>(address), limit, local ? "local memory" : "read-only parameters");
  }
  if constexpr (kStores<Byte>) {
    std::memcpy(&warp.local_memory[lane * limit + address], data, size);
  } else {
    std::memcpy(data, local ? &warp.local_memory[lane * limit + address] : &parameters[address], size);
  }
}

template <class Byte>
void move(const Accessor& who, Space space, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size, Byte* data) {
  uint64_t all_bits = 0;
  for (const uint64_t address : addresses) all_bits |= address;
  if ((all_bits & (size - 1)) != 0) {
    for (const int lane : each(lanes))
      check_alignment(lane, addresses[lane], size, kStores<Byte> ? "a write" : "a read");
  }
  if (space == Space::generic && all_bits < kSharedWindow) space = Space::global;
  const bool counting = who.warp.cluster.launch.counting;

  switch (space) {
    case Space::generic:
      while (lanes != 0) {
        const Space first = space_of(addresses[first_lane(lanes)]);
        Lanes<uint64_t> within{};
        Mask same_space = 0;
        for (const int lane : each(lanes)) {
          if (space_of(addresses[lane]) != first) continue;
          within[lane] = addresses[lane] - window_of(first);
          same_space |= bit(lane);
        }
        move(who, first, within, same_space, size, data);
        lanes &= ~same_space;
      }
      return;
    case Space::shared:
      if (counting && !who.atomic) count_bank_conflicts(addresses, lanes, size, who.instruction.details->counts);
      return move_shared(who, addresses, lanes, size, data);
    case Space::local:
    case Space::param:
      if (counting && space == Space::local) ++who.instruction.details->counts.local_requests;
      for (const int lane : each(lanes)) move_private(who.warp, space, lane, addresses[lane], size, data + lane * size);
      return;
    case Space::global:
    case Space::constant:
      if (space == Space::global) check_not_early(who.warp, lanes, kVerb<Byte>);
      if (counting && space == Space::global && !kStores<Byte> && !who.atomic) {
        count_fetched_bytes(addresses, lanes, size, who.instruction.details->counts);
      }
      constexpr std::array kBySize{move_global<1, Byte>, move_global<2, Byte>, move_global<4, Byte>,
                                   move_global<8, Byte>, move_global<16, Byte>};
      return kBySize[std::countr_zero(size)](who, addresses, lanes, data);
  }
}

}  // namespace

Block& block_at(Warp& warp, int lane, uint32_t address) {
  const uint32_t tag = address >> kRankShift;
  if (tag == 0) return warp.block;
  if (tag > warp.cluster.blocks.size())
    throw Fault(lane, "out of bounds: shared address {:#x} is in no block", address);
  Block& block = warp.cluster.blocks[tag - 1];
  if (block.living_warps == 0)
    throw Fault(lane, "out of bounds: the shared memory of {}, which has ended", block.describe());
  return block;
}

void check_alignment(int lane, uint64_t address, uint32_t alignment, std::string_view what) {
  if (address % alignment == 0) return;
  throw Fault(lane, "misaligned address: {} at {:#x} needs a multiple of {}", what, address, alignment);
}

void load(const Accessor& who, Space space, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size,
          uint8_t* data) {
  move(who, space, addresses, lanes, size, data);
}

void store(const Accessor& who, Space space, const Lanes<uint64_t>& addresses, Mask lanes, uint32_t size,
           const uint8_t* data) {
  move(who, space, addresses, lanes, size, data);
}

void read_bytes(const Accessor& who, int lane, uint64_t address, uint64_t size, void* data) {
  const Space space = space_of(address);
  if (space == Space::shared) throw Fault(lane, "not supported: a string or tensor map in shared memory");
  if (space != Space::global) {
    return move_private(who.warp, space, lane, address - window_of(space), size, static_cast<uint8_t*>(data));
  }
  check_not_early(who.warp, bit(lane), "read");
  const Allocation& allocation = allocation_at(who.warp.cluster, lane, address, size, "read");
  if (!allocation.is_written(address, size)) report_uninitialised(who.warp.cluster, lane, address, size);
  who.warp.cluster.races.touch_range(who, lane, address, size, false, false);
  who.warp.cluster.memory.record(address, size, false);
  std::memcpy(data, allocation.at(address), size);
}

void write_global_bytes(const Accessor& who, int lane, uint64_t address, uint64_t size, const void* data) {
  check_not_early(who.warp, bit(lane), "write");
  const Allocation& allocation = allocation_at(who.warp.cluster, lane, address, size, "write");
  allocation.set_written(address, size);
  who.warp.cluster.races.touch_range(who, lane, address, size, true,
                                     std::memcmp(allocation.at(address), data, size) != 0);
  who.warp.cluster.memory.record(address, size, true);
  std::memcpy(allocation.at(address), data, size);
}

}  // namespace gpusim
