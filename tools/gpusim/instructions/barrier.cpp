// Barriers of a warp, a block and a cluster, and fences.
#include "tools/gpusim/instructions/decoder.h"

namespace gpusim {
namespace {

// `mode` of a block's barrier instruction. Its slots are the result, barrier number, thread count and vote.
enum Mode : uint32_t { kSync, kArrive, kCount, kAll, kAny };

// The members may meet at different __syncwarp calls.
void sync_warp(Warp& warp, const Instruction& in, Mask lanes) {
  Mask members = 0;
  for (const int lane : each(lanes)) members |= warp.get<Mask>(in.slots[0], lane);
  if ((members & warp.alive & ~lanes & ~warp.waiting(Wait::syncwarp)) != 0)
    return warp.send(lanes, &in, Wait::syncwarp);
  warp.step_over(Wait::syncwarp, members);
  warp.end_epoch();
}

void publish_vote(const Barrier& barrier, Warp& warp, const Instruction& in) {
  if (in.mode == kCount) warp.values<uint32_t>(in.slots[0]).fill(barrier.votes);
  if (in.mode == kAll) warp.predicate(in.slots[0]) = barrier.votes == barrier.voters ? kAllLanes : 0;
  if (in.mode == kAny) warp.predicate(in.slots[0]) = barrier.votes != 0 ? kAllLanes : 0;
}

void complete_if_full(Cluster& cluster, Block& block, Barrier& barrier) {
  if (barrier.arrived == 0 || barrier.arrived < (barrier.expected != 0 ? barrier.expected : block.living_warps)) return;
  if (static_cast<int>(barrier.waiters.size()) == block.living_warps) {
    barrier.knowledge.merge(block.departed);
    block.settled = cluster.timeline.next();
  }
  for (const auto& [warp, instruction] : barrier.waiters) {
    warp->knowledge.merge(barrier.knowledge);
    warp->end_epoch();
    publish_vote(barrier, *warp, *instruction);
    warp->wake(Wait::barrier);
  }
  barrier.arrived = 0;
  barrier.voters = barrier.votes = 0;
  barrier.waiters.clear();
  barrier.knowledge.clear();
}

void arrive_at_barrier(Warp& warp, const Instruction& in, Mask lanes) {
  if (!warp.gather(in, lanes)) return;
  const int lane = first_lane(lanes);
  const auto number = warp.get<uint32_t>(in.slots[1], lane);
  const int threads = warp.get<int>(in.slots[2], lane);
  if (number >= warp.block.barriers.size() || threads % kWarpSize != 0) {
    throw Fault(lane, "barrier {} for {} threads: there are 16 barriers, and they count whole warps", number, threads);
  }
  Barrier& barrier = warp.block.barriers[number];
  ++barrier.arrived;
  barrier.expected = threads / kWarpSize;
  barrier.voters += std::popcount(lanes);
  barrier.votes += std::popcount(lanes & warp.predicate(in.slots[3]));
  warp.end_epoch();
  barrier.knowledge.merge(warp.knowledge);
  if (in.mode != kArrive) {
    barrier.waiters.push_back({&warp, &in});
    warp.send(lanes, &in + 1, Wait::barrier);
  }
  ++warp.cluster.progress;
  complete_if_full(warp.cluster, warp.block, barrier);
}

bool decode_block_barrier(Decoder& d) {
  Instruction& in = d.instruction;
  d.ignore({"cta", "sync", "aligned"});
  in.mode = d.take("arrive") ? kArrive : kSync;
  in.slots[3] = d.constant(0, kPredicate);
  size_t first = 0;
  size_t end = d.operand_count();
  if (d.take("red")) {
    const std::string_view op = d.take_one_of({"popc", "and", "or"});
    in.mode = op == "popc" ? kCount : op == "and" ? kAll : kAny;
    in.slots[0] = d.target(first++, d.take_type());
    in.slots[3] = d.source(--end, kPredicate);
  }
  in.slots[1] = d.source(first);
  in.slots[2] = first + 1 < end ? d.source(first + 1) : d.constant(0, kB32);
  in.run = arrive_at_barrier;
  return true;
}

void complete_cluster_if_full(Cluster& cluster) {
  int living_warps = 0;
  for (const Block& block : cluster.blocks) living_warps += block.living_warps;
  if (cluster.arrived_warps == 0 || cluster.arrived_warps < living_warps) return;
  cluster.arrived_warps = 0;
  ++cluster.phase;
  cluster.published = cluster.gathering;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) warp.wake(Wait::cluster);
  }
}

// `mode` tells whether the arrival is relaxed, and so orders nothing.
void arrive_in_cluster(Warp& warp, const Instruction& in, Mask lanes) {
  if (!warp.gather(in, lanes)) return;
  warp.end_epoch();
  if (in.mode == 0) warp.cluster.gathering.merge(warp.knowledge);
  warp.cluster_arrivals = warp.cluster.phase + 1;
  ++warp.cluster.arrived_warps;
  ++warp.cluster.progress;
  complete_cluster_if_full(warp.cluster);
}

void wait_in_cluster(Warp& warp, const Instruction& in, Mask lanes) {
  if (!warp.gather(in, lanes)) return;
  if (warp.cluster.phase == warp.cluster_waits) return warp.send(lanes, &in, Wait::cluster);
  ++warp.cluster_waits;
  ++warp.cluster.progress;
  warp.knowledge.merge(warp.cluster.published);
}

bool decode_cluster_barrier(Decoder& d) {
  d.ignore({"aligned", "release", "acquire"});
  d.instruction.mode = d.take("relaxed") ? 1 : 0;
  d.instruction.run = d.take_one_of({"arrive", "wait"}) == "wait" ? wait_in_cluster : arrive_in_cluster;
  return true;
}

void fence_async_proxy(Warp& warp, const Instruction& /*in*/, Mask /*lanes*/) {
  warp.end_epoch();
  warp.knowledge.fenced.merge(warp.knowledge.finished);
}

// Every write is visible at once, so a fence matters only to the race checks.
bool decode_fence(Decoder& d) {
  d.take_ordering();
  d.ignore({"gl"});
  d.instruction.run = do_nothing;
  if (d.take("proxy")) {
    if (d.take("async") && d.take_space() != Space::global) d.instruction.run = fence_async_proxy;
  } else if (!d.take("mbarrier_init")) {
    d.instruction.run = [](Warp& warp, const Instruction&, Mask) { warp.publish(); };
  }
  return true;
}

}  // namespace

void leave_barriers(Warp& warp) {
  Block& block = warp.block;
  warp.end_epoch();
  block.departed.merge(warp.knowledge);
  --block.living_warps;
  for (Barrier& barrier : block.barriers) complete_if_full(warp.cluster, block, barrier);
  if (warp.cluster_arrivals > warp.cluster.phase) --warp.cluster.arrived_warps;  // It no longer counts on either side.
  complete_cluster_if_full(warp.cluster);
}

bool decode_barrier(Decoder& d) {
  if (d.opcode() == "fence" || d.opcode() == "membar") return decode_fence(d);
  if (d.opcode() != "bar" && d.opcode() != "barrier") return false;
  if (d.take("cluster")) return decode_cluster_barrier(d);
  if (!d.take("warp")) return decode_block_barrier(d);
  d.ignore({"sync"});
  d.instruction.slots[0] = d.source(0);
  d.instruction.run = sync_warp;
  return true;
}

}  // namespace gpusim
