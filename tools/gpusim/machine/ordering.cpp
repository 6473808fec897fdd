#include "tools/gpusim/machine/ordering.h"

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {
namespace {

void mark_awaited(Timeline& timeline, Epoch epoch, Knowledge& knowledge) {
  if (epoch == 0) return;
  const uint32_t agent = timeline.agent_of[epoch];
  knowledge.finished.learn(agent, epoch);
  timeline.agents[agent].awaited = std::max(timeline.agents[agent].awaited, epoch);
}

}  // namespace

Epoch AsyncGroups::issue(Warp& warp, Mask lanes) {
  Timeline& timeline = warp.cluster.timeline;
  if (open_ == 0) {
    last_ = open_ = timeline.begin_epoch(last_ == 0 ? timeline.add_agent(kind_, &warp) : timeline.agent_of[last_]);
  }
  uncommitted_ |= lanes;
  return open_;
}

void AsyncGroups::share(Epoch epoch) {
  last_ = epoch;
  uncommitted_ = kAllLanes;
}

void AsyncGroups::commit(Mask lanes) {
  const bool has_work = (uncommitted_ & lanes) != 0;
  groups_.push_back({has_work ? last_ : 0, lanes});
  uncommitted_ &= ~lanes;
  if (has_work) open_ = 0;
}

// Groups belong to threads: only those that the waiting lanes committed count.
void AsyncGroups::wait(Warp& warp, Mask lanes, uint32_t pending_allowed) {
  uint32_t newer = 0;
  for (size_t index = groups_.size(); index-- > 0;) {
    Group& group = groups_[index];
    if ((group.lanes & lanes) == 0 || newer++ < pending_allowed) continue;
    mark_awaited(warp.cluster.timeline, group.last, warp.knowledge);
    group.lanes &= ~lanes;
  }
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
}

void AsyncGroups::hand_over(Timeline& timeline, Knowledge& heir) {
  mark_awaited(timeline, last_, heir);
  open_ = 0;
}

bool AsyncGroups::all_awaited(const Timeline& timeline) const {
  return last_ == 0 || timeline.agents[timeline.agent_of[last_]].awaited >= last_;
}

void AsyncGroups::reset() {
  last_ = open_ = uncommitted_ = 0;
  groups_.clear();
}

}  // namespace gpusim
