#include "tools/gpusim/machine/shared_memory.h"

#include <cstring>

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {
namespace {

constexpr uint32_t kLaneBits = kWarpSize - 1;
constexpr uint32_t kAtomicBit = 1 << 5;
constexpr int kEpochShift = 6;
constexpr uint32_t kUnsettledBit = 1U << 31;
constexpr uint32_t kNever = 0;
constexpr uint32_t kOutside = ~0U;  // As the last write of a cell that belongs to no variable.
constexpr Epoch kMaxEpoch = (kUnsettledBit >> kEpochShift) - 2;
constexpr uint32_t kLargestAccess = 16;

Epoch epoch_of(uint32_t stamp) { return (stamp & ~kUnsettledBit) >> kEpochShift; }

// The stamps of the cells of one access, as a vector of the host.
template <uint32_t kCells>
struct Cells {
  using Vector [[gnu::vector_size(4 * kCells), gnu::aligned(4)]] = uint32_t;

  static Vector& at(uint32_t* stamps) { return *reinterpret_cast<Vector*>(stamps); }
};

// Calls body.operator()<size, cells>() with both as constants.
template <uint32_t kSize = 1, class Body>
void with_constants(uint32_t size, uint32_t cell_size, const Body& body) {
  if constexpr (kSize < kLargestAccess) {
    if (size > kSize) return with_constants<2 * kSize>(size, cell_size, body);
  }
  if (cell_size == 1) return body.template operator()<kSize, kSize>();
  if (cell_size == 2) return body.template operator()<kSize, std::max(kSize / 2, 1U)>();
  body.template operator()<kSize, std::max(kSize / 4, 1U)>();
}

}  // namespace

struct SharedMemory::Access {
  const Accessor& who;
  const Timeline& timeline;
  const Agent& agent;
  uint32_t size;
  bool writes;
  Stamp stamp;  // Without the lane.
  Stamp settled;
  Epoch cleared_write = 0;  // Neighbouring cells mostly share an epoch, which then need not be looked up again.

  bool knows(Epoch epoch) const { return who.warp.knowledge.finished.covers(timeline.agent_of[epoch], epoch); }

  bool may_follow(Stamp earlier, int lane) const {
    const Epoch epoch = epoch_of(earlier);
    const bool same_thread = epoch == who.warp.epoch && static_cast<int>(earlier & kLaneBits) == lane;
    return earlier < settled || same_thread || (earlier & stamp & kAtomicBit) != 0 || knows(epoch);
  }

  std::string describe(uint32_t address) const {
    const std::string_view verb = writes ? "write" : "read";
    if (agent.kind == Agent::warp) return fmt::format("a {} of shared address {:#x}", verb, address);
    return fmt::format("a {}'s {} of shared address {:#x}", agent.name(), verb, address);
  }
};

SharedMemory::SharedMemory(const Kernel& kernel, uint32_t dynamic_bytes)
    : kernel_(kernel), cell_size_(kernel.smallest_shared_access), variables_(kernel.shared_variables) {
  if (dynamic_bytes > 0) variables_.push_back({kernel.dynamic_shared_address, dynamic_bytes});
  const uint32_t end = variables_.empty() ? 0 : variables_.back().address + variables_.back().size;
  bytes_.resize(round_up(end, kLargestAccess) + kLargestAccess);
  const size_t cells = bytes_.size() / cell_size_;
  last_write_.assign(cells, kOutside);
  writer_.resize(cells);
  first_read_.resize(cells);
  last_read_.resize(cells);
}

void SharedMemory::reset() {
  for (const SharedVariable& variable : variables_) {
    for (std::vector<Stamp>* stamps : {&last_write_, &first_read_, &last_read_}) {
      std::fill_n(stamps->begin() + variable.address / cell_size_, variable.size / cell_size_, kNever);
    }
  }
}

SharedMemory::Access SharedMemory::begin(const Accessor& who, uint32_t size, bool writes) const {
  const Timeline& timeline = who.warp.cluster.timeline;
  if (who.epoch > kMaxEpoch) throw Fault(0, "not supported: more than {} synchronisations in one block", kMaxEpoch);
  const Agent& agent = timeline.agents[timeline.agent_of[who.epoch]];
  const bool own_block = this == &who.warp.block.shared;
  const Stamp flags = (who.atomic ? kAtomicBit : 0) | (own_block && agent.kind == Agent::warp ? 0 : kUnsettledBit);
  const Epoch settled = own_block && !agent.uses_async_proxy() ? who.warp.block.settled : 1;
  return {who, timeline, agent, size, writes, who.epoch << kEpochShift | flags, settled << kEpochShift};
}

void SharedMemory::load(const Accessor& who, const Lanes<uint32_t>& addresses, Mask lanes, uint32_t size,
                        uint8_t* data) {
  Access access = begin(who, size, false);
  with_constants(size, cell_size_,
                 [&]<uint32_t kSize, uint32_t kCells>() { load_lanes<kSize, kCells>(access, addresses, lanes, data); });
}

void SharedMemory::store(const Accessor& who, const Lanes<uint32_t>& addresses, Mask lanes, uint32_t size,
                         const uint8_t* data) {
  Access access = begin(who, size, true);
  with_constants(size, cell_size_, [&]<uint32_t kSize, uint32_t kCells>() {
    store_lanes<kSize, kCells>(access, addresses, lanes, data);
  });
}

// The hottest loop after multiply-add. It only notes whether any cell needs a closer look.
template <uint32_t kSize, uint32_t kCells>
void SharedMemory::load_lanes(Access& access, const Lanes<uint32_t>& addresses, Mask lanes, uint8_t* data) {
  using Vector = typename Cells<kCells>::Vector;
  const uint8_t* bytes = bytes_.data();
  const size_t end = bytes_.size();
  Stamp* last_write = last_write_.data();
  Stamp* first_read = first_read_.data();
  Stamp* last_read = last_read_.data();
  const Stamp settled = access.settled;
  const Stamp stamp = access.stamp;

  Vector newest{};
  for (const int lane : each(lanes)) {
    const uint32_t address = addresses[lane];
    if (address >= end) check_bounds(lane, address, kSize, "read");
    const uint32_t cell = address / (kSize / kCells);
    const Vector written = Cells<kCells>::at(last_write + cell) - 1;  // Turns kNever into the largest stamp.
    newest = written > newest ? written : newest;
    const Vector mine = Vector{} + (stamp | lane);
    const Vector first = Cells<kCells>::at(first_read + cell);
    Cells<kCells>::at(first_read + cell) = first < settled ? mine : first;
    Cells<kCells>::at(last_read + cell) = mine;
    std::memcpy(data + lane * kSize, bytes + address, kSize);
  }

  bool all_settled = true;
  for (uint32_t cell = 0; cell < kCells; ++cell) all_settled &= newest[cell] < settled - 1;
  if (all_settled) return;
  for (const int lane : each(lanes)) {
    const Stamp* written = last_write + addresses[lane] / (kSize / kCells);
    Stamp differences = 0;
    for (uint32_t cell = 0; cell < kCells; ++cell) differences |= epoch_of(written[cell]) ^ access.cleared_write;
    if (differences != 0 || access.cleared_write == 0) check_read(access, lane, addresses[lane]);
  }
}

template <uint32_t kSize, uint32_t kCells>
void SharedMemory::store_lanes(Access& access, const Lanes<uint32_t>& addresses, Mask lanes, const uint8_t* data) {
  for (const int lane : each(lanes)) {
    const uint32_t address = addresses[lane];
    if (address >= bytes_.size()) check_bounds(lane, address, kSize, "write");
    const uint32_t cell = address / (kSize / kCells);
    Stamp* last_write = &last_write_[cell];
    Stamp* first_read = &first_read_[cell];
    Stamp* last_read = &last_read_[cell];
    Stamp newest = 0;
    for (uint32_t i = 0; i < kCells; ++i) newest = std::max({newest, last_write[i], first_read[i], last_read[i]});
    if (newest >= access.settled) check_write(access, lane, address, data + lane * kSize);
    std::fill_n(last_write, kCells, access.stamp | lane);
    std::fill_n(first_read, kCells, kNever);
    std::fill_n(last_read, kCells, kNever);
    std::fill_n(&writer_[cell], kCells, &access.who.instruction);
    std::memcpy(&bytes_[address], data + lane * kSize, kSize);
  }
}

void SharedMemory::check_bounds(int lane, uint32_t address, uint32_t size, std::string_view verb) const {
  std::string place = "which is before every shared variable";
  for (const SharedVariable& variable : variables_) {
    if (address < variable.address) break;
    if (uint64_t{address} + size <= variable.address + variable.size) return;
    place = fmt::format("at byte {} of {} of {} bytes", address - variable.address,
                        variable.address == kernel_.dynamic_shared_address ? "dynamic shared memory" : "a variable",
                        variable.size);
  }
  throw Fault(lane, "out of bounds: a {} of {} bytes at shared address {:#x}, {}", verb, size, address, place);
}

void SharedMemory::check_read(Access& access, int lane, uint32_t address) const {
  for (uint32_t cell = address / cell_size_; cell < (address + access.size) / cell_size_; ++cell) {
    if (last_write_[cell] == kNever) {
      throw Fault(lane, "uninitialised read: {}, which the block has not written", access.describe(cell * cell_size_));
    }
    if (epoch_of(last_write_[cell]) != access.cleared_write) check_after_write(access, lane, cell, false);
  }
}

void SharedMemory::check_write(Access& access, int lane, uint32_t address, const uint8_t* data) const {
  // Many threads may raise one flag: the order does not matter if the value is the same.
  const bool same_value = std::memcmp(&bytes_[address], data, access.size) == 0;
  for (uint32_t cell = address / cell_size_; cell < (address + access.size) / cell_size_; ++cell) {
    if (last_write_[cell] != kNever && epoch_of(last_write_[cell]) != access.cleared_write) {
      check_after_write(access, lane, cell, same_value && writer_[cell] == &access.who.instruction);
    }
    for (const Stamp read : {first_read_[cell], last_read_[cell]}) {
      if (!access.may_follow(read, lane)) report(access, lane, cell, read, false);
    }
  }
}

void SharedMemory::check_after_write(Access& access, int lane, uint32_t cell, bool same_value) const {
  const Stamp write = last_write_[cell];
  if (write == kOutside) check_bounds(lane, cell * cell_size_, cell_size_, access.writes ? "write" : "read");
  if (!same_value && !access.may_follow(write, lane)) report(access, lane, cell, write, true);

  const Epoch epoch = epoch_of(write);
  const uint32_t writer = access.timeline.agent_of[epoch];
  if (access.agent.uses_async_proxy() && !access.timeline.agents[writer].uses_async_proxy() &&
      !access.who.warp.knowledge.fenced.covers(writer, epoch)) {
    throw Fault(lane, "missing proxy fence: {} with no fence.proxy.async since the write at {}",
                access.describe(cell * cell_size_), kernel_.where(*writer_[cell]));
  }
  if (access.knows(epoch)) access.cleared_write = epoch;
}

void SharedMemory::report(const Access& access, int lane, uint32_t cell, Stamp earlier, bool earlier_wrote) const {
  const Epoch epoch = epoch_of(earlier);
  const Agent& other = access.timeline.agents[access.timeline.agent_of[epoch]];
  const std::string mine = access.describe(cell * cell_size_);
  const std::string where = earlier_wrote ? " at " + kernel_.where(*writer_[cell]) : "";
  if (other.kind != Agent::warp && (other.awaited < epoch || other.kind == Agent::tma_load)) {
    throw Fault(lane, "asynchronous data used before its wait: {}, which a {}{} may still be {}", mine, other.name(),
                where, earlier_wrote ? "writing" : "reading");
  }
  const std::string culprit = other.kind == Agent::warp ? other.issuer->describe(earlier & kLaneBits)
                                                        : fmt::format("another warp's {}", other.name());
  throw Fault(lane, "shared-memory race: {}, with no barrier since {} {} it{}", mine, culprit,
              earlier_wrote ? "wrote" : "read", where);
}

}  // namespace gpusim
