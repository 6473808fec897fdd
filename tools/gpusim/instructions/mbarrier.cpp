// Barriers in shared memory, which count arrivals and the bytes of TMA loads. Their state is kept beside that memory.
#include "tools/gpusim/instructions/mbarrier.h"

#include "tools/gpusim/instructions/decoder.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

constexpr uint32_t kMbarrierBytes = 8;
constexpr int64_t kMaxCount = (1 << 20) - 1;

// Runs body(warp, lane, address) for each lane, with the address that is operand `index`.
template <class Body>
bool for_each_lane(Decoder& d, size_t index, Body body) {
  d.run([body, address = d.address(d.operand(index), d.take_space())](Warp& warp, const Instruction&, Mask lanes) {
    const Lanes<uint64_t> addresses = addresses_of(warp, address);
    for (const int lane : each(lanes)) body(warp, lane, addresses[lane]);
  });
  return true;
}

bool decode_init(Decoder& d) {
  return for_each_lane(d, 0, [count = d.source(1)](Warp& warp, int lane, uint64_t address) {
    check_alignment(lane, address, kMbarrierBytes, "an mbarrier");
    warp.block.shared.check_bounds(lane, offset_in_block(address), kMbarrierBytes, "write");
    const int64_t expected = warp.get<uint32_t>(count, lane);
    if (expected < 1 || expected > kMaxCount) throw Fault(lane, "an mbarrier cannot expect {} arrivals", expected);
    warp.block.mbarriers[offset_in_block(address)] = {
        .expected = expected, .pending = expected, .initialised = warp.epoch};
  });
}

// mbarrier.arrive state, [address] {, count}    mbarrier.arrive.expect_tx state, [address], bytes
bool decode_arrive(Decoder& d, bool drops) {
  const bool expects = d.take("expect_tx");
  const bool releases = !d.take("relaxed");
  d.ignore({"noComplete", "release"});
  const Slot state = d.target(0, kB64);
  const Slot amount = d.operand_count() > 2 ? d.source(2) : d.constant(1, kB32);
  return for_each_lane(d, 1, [=](Warp& warp, int lane, uint64_t address) {
    Mbarrier& barrier = mbarrier_at(warp, lane, address);
    const int64_t value = warp.get<uint32_t>(amount, lane);
    if (releases) {
      warp.end_epoch();
      barrier.gathering.merge(warp.knowledge);
    }
    warp.values<uint64_t>(state)[lane] = barrier.phase;
    if (drops) barrier.expected -= expects ? 1 : value;
    update_mbarrier(warp, lane, barrier, expects ? 1 : value, expects ? value : 0);
  });
}

// Lanes whose phase has not ended give way to the others, and then see false.
bool decode_wait(Decoder& d) {
  const bool by_parity = d.take("parity");
  const bool acquires = !d.take("relaxed");
  d.ignore({"acquire"});
  const Slot result = d.target(0, kPredicate);
  const Address address = d.address(d.operand(1), d.take_space());
  const Slot phase = d.source(2);
  d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
    const Lanes<uint64_t> addresses = addresses_of(warp, address);
    Mask ended = 0;
    const Mbarrier* acquired = nullptr;
    for (const int lane : each(lanes)) {
      const Mbarrier& barrier = mbarrier_at(warp, lane, addresses[lane]);
      const uint32_t difference = warp.get<uint32_t>(phase, lane) ^ static_cast<uint32_t>(barrier.phase);
      if ((by_parity ? difference & 1 : difference) == 0) continue;
      ended |= bit(lane);
      if (acquires && std::exchange(acquired, &barrier) != &barrier) warp.knowledge.merge(barrier.published);
    }
    warp.set_predicate(result, ended, lanes);
    if (ended != lanes) warp.send(lanes & ~ended, &in + 1, Wait::next_turn);
  });
  return true;
}

}  // namespace

Mbarrier& mbarrier_at(Warp& warp, int lane, uint64_t address) {
  Block& block = block_at(warp, lane, static_cast<uint32_t>(address));
  const auto found = block.mbarriers.find(offset_in_block(address));
  if (found == block.mbarriers.end()) {
    throw Fault(lane, "uninitialised read: no mbarrier.init has set up shared address {:#x}", offset_in_block(address));
  }
  // Other blocks may rely on a relaxed cluster barrier after fence.mbarrier_init, which passes on no knowledge here.
  const Epoch initialised = found->second.initialised;
  const uint32_t agent = warp.cluster.timeline.agent_of[initialised];
  if (&block == &warp.block && initialised != warp.epoch && warp.cluster_waits == 0 &&
      !warp.knowledge.finished.covers(agent, initialised)) {
    throw Fault(lane, "shared-memory race: the mbarrier at {:#x} is used with no barrier since its mbarrier.init",
                offset_in_block(address));
  }
  return found->second;
}

void update_mbarrier(Warp& warp, int lane, Mbarrier& barrier, int64_t arrivals, int64_t bytes) {
  barrier.pending -= arrivals;
  barrier.pending_bytes += bytes;
  if (barrier.pending < 0) throw Fault(lane, "an mbarrier for {} arrivals got more in one phase", barrier.expected);
  ++warp.cluster.progress;
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  ++barrier.phase;
  barrier.pending = barrier.expected;
  barrier.published = barrier.gathering;
}

bool decode_mbarrier(Decoder& d) {
  if (d.opcode() != "mbarrier") return false;
  d.ignore({"b64", "cta", "cluster"});
  if (d.take("init")) return decode_init(d);
  if (d.take("arrive")) return decode_arrive(d, false);
  if (d.take("arrive_drop")) return decode_arrive(d, true);
  if (d.take("try_wait") || d.take("test_wait")) return decode_wait(d);
  if (d.take("inval")) {
    return for_each_lane(
        d, 0, [](Warp& warp, int, uint64_t address) { warp.block.mbarriers.erase(offset_in_block(address)); });
  }
  const std::string_view change = d.take_one_of({"expect_tx", "complete_tx"});
  if (change.empty()) throw Unsupported("the instruction");
  d.ignore({"relaxed"});
  return for_each_lane(
      d, 0, [bytes = d.source(1), sign = change == "expect_tx" ? 1 : -1](Warp& warp, int lane, uint64_t address) {
        update_mbarrier(warp, lane, mbarrier_at(warp, lane, address), 0,
                        sign * int64_t{warp.get<uint32_t>(bytes, lane)});
      });
}

}  // namespace gpusim
