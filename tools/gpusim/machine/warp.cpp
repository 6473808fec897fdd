#include "tools/gpusim/machine/warp.h"

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {
namespace {

// A warp gives way after this many backward jumps, in case it spins on a flag that another thread must set.
constexpr int kJumpsPerTurn = 20'000;

}  // namespace

Warp::Warp(Cluster& cluster, Block& block, int index)
    : cluster(cluster),
      block(block),
      index(index),
      local_memory(kWarpSize * cluster.kernel.program.local_bytes, 0xFF),
      storage_(cluster.kernel.initial_registers.size() / sizeof(CacheLine) + 1),
      registers_(storage_.front().bytes.data()) {
  std::ranges::copy(cluster.kernel.initial_registers, registers_);
}

void Warp::reset() {
  const int threads = static_cast<int>(cluster.launch.block.volume()) - index * kWarpSize;
  alive = threads >= kWarpSize ? kAllLanes : bit(threads) - 1;
  early = cluster.launch.starts_early ? alive : 0;
  groups_ = {{cluster.kernel.code.data(), alive, Wait::nothing}};
  for (const SpecialRegister& special : cluster.kernel.special_registers) {
    for (int lane = 0; lane < kWarpSize; ++lane)
      values<uint32_t>(special.slot)[lane] = special.value(*this, lane, special.axis);
  }
  epoch = cluster.timeline.begin_epoch(cluster.timeline.add_agent(Agent::warp, this));
  knowledge.clear();
  for (AsyncGroups* groups : {&copies, &tma_stores, &products}) groups->reset();
  product_using.clear();
  cluster_arrivals = cluster_waits = 0;
}

// The lanes that are furthest behind run first, which brings divergent lanes together again where their paths meet.
const Instruction* Warp::pick_lanes() {
  const Instruction* end = cluster.kernel.code.data() + cluster.kernel.code.size();
  const Instruction* first = end;
  for (const Group& group : groups_) {
    if (group.wait == Wait::nothing) first = std::min(first, group.at);
  }
  if (first == end) return nullptr;

  running_ = 0;
  stop_ = end;
  std::erase_if(groups_, [&](const Group& group) {
    if (group.wait != Wait::nothing && group.wait != Wait::lanes) return false;
    if (group.at > first) stop_ = std::min(stop_, group.at);
    if (group.at == first) running_ |= group.lanes;
    return group.at == first;
  });
  return first;
}

void Warp::run() {
  wake(Wait::next_turn);
  jumps_left_ = kJumpsPerTurn;
  const bool counting = cluster.launch.counting;
  while (const Instruction* at = pick_lanes()) {
    const Mask running = running_;
    try {
      do {
        const Mask lanes = (predicate(at->guard) ^ at->guard_flip) & running;
        if (lanes != 0) at->run(*this, *at, lanes);
        if (counting) [[unlikely]]
          ++at->details->counts.executed;
      } while (++at < stop_);
    } catch (const Fault& fault) {
      fail("{}\n  in kernel {}\n  at {}\n  by {}, {}", fault.what(), cluster.kernel.name, cluster.kernel.where(*at),
           block.describe(), describe(fault.lane));
    }
    if (running_ != 0) send(running_, at);
  }
}

void Warp::send(Mask lanes, const Instruction* to, Wait wait) {
  groups_.push_back({to, lanes, wait});
  running_ &= ~lanes;
  stop_ = cluster.kernel.code.data();  // Makes run() pick again.
}

void Warp::jump(Mask lanes, const Instruction& from, uint32_t statement) {
  const Instruction* to = &cluster.kernel.code[cluster.kernel.start_of[statement]];
  if (to > &from || --jumps_left_ > 0) return send(lanes, to);
  jumps_left_ = kJumpsPerTurn;
  ++cluster.progress;
  send(lanes, to, Wait::next_turn);
}

void Warp::exit(Mask lanes) {
  alive &= ~lanes;
  running_ &= ~lanes;
  stop_ = cluster.kernel.code.data();
  wake(Wait::lanes);
  wake(Wait::syncwarp);
  ++cluster.progress;
}

void Warp::wake(Wait wait) {
  for (Group& group : groups_) {
    if (group.wait == wait) group.wait = Wait::nothing;
  }
}

Mask Warp::waiting(Wait wait) const {
  Mask lanes = 0;
  for (const Group& group : groups_) lanes |= group.wait == wait ? group.lanes : 0;
  return lanes;
}

void Warp::step_over(Wait wait, Mask lanes) {
  for (Group& group : groups_) {
    if (group.wait != wait || (group.lanes & lanes) == 0) continue;
    group = {group.at + 1, group.lanes, Wait::nothing};
    stop_ = cluster.kernel.code.data();
  }
}

bool Warp::gather(const Instruction& instruction, Mask lanes, Mask members) {
  if ((members & alive & ~lanes) == 0) return true;
  send(lanes, &instruction, Wait::lanes);
  return false;
}

void Warp::end_epoch() {
  const uint32_t agent = cluster.timeline.agent_of[epoch];
  knowledge.finished.learn(agent, epoch);
  epoch = cluster.timeline.begin_epoch(agent);
}

void Warp::publish() {
  end_epoch();
  knowledge.published.merge(knowledge.finished);
}

std::string Warp::describe(int lane) const {
  return "thread " + cluster.launch.block.position_of(index * kWarpSize + lane).describe();
}

std::string Warp::describe_waits() const {
  std::string text;
  for (const Group& group : groups_) {
    const bool repeats = group.wait == Wait::lanes || group.wait == Wait::syncwarp || group.wait == Wait::cluster;
    const Instruction& instruction = repeats ? *group.at : group.at[-1];
    text += fmt::format("\n  {}, {} and {} more of its warp wait in {} at {}", block.describe(),
                        describe(first_lane(group.lanes)), std::popcount(group.lanes) - 1,
                        instruction.details->statement->mnemonic, cluster.kernel.where(instruction));
  }
  return text;
}

}  // namespace gpusim
