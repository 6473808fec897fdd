// Which accesses to memory are known to have finished before which others: vector clocks.
//
// An agent is a warp, or a stream of asynchronous work such as a warp's cp.async copies. An agent's time is cut into
// epochs at its synchronisations. Barriers, mbarriers and waits pass on knowledge of finished epochs.
//
// Asynchronous work is carried out at once, but stays unknown to everyone until it is waited for. So one run checks it
// against the earliest and the latest time at which it could really happen.
#pragma once

#include <algorithm>
#include <deque>
#include <string_view>
#include <vector>

#include "tools/gpusim/machine/lanes.h"

namespace gpusim {

class Warp;

using Epoch = uint32_t;  // Numbered across a cluster in the order in which they begin. 0 is none.

struct Agent {
  enum Kind : uint8_t { warp, cp_async, tma_load, tma_store, wgmma };

  Kind kind;
  const Warp* issuer;
  Epoch awaited = 0;  // The last epoch that anyone has waited for.

  // TMA and wgmma reach shared memory by another path than loads and stores: the "async proxy".
  bool uses_async_proxy() const { return kind >= tma_load; }
  std::string_view name() const { return std::array{"warp", "cp.async", "TMA load", "TMA store", "wgmma"}[kind]; }
};

// For each agent, its last epoch that is known to be over.
class Clock {
 public:
  bool covers(size_t agent, Epoch epoch) const { return agent < last_.size() && last_[agent] >= epoch; }
  bool empty() const { return last_.empty(); }
  void clear() { last_.clear(); }

  void learn(size_t agent, Epoch epoch) {
    if (agent >= last_.size()) last_.resize(agent + 1);
    last_[agent] = std::max(last_[agent], epoch);
  }

  void merge(const Clock& other) {
    if (other.last_.size() > last_.size()) last_.resize(other.last_.size());
    for (size_t agent = 0; agent < other.last_.size(); ++agent)
      last_[agent] = std::max(last_[agent], other.last_[agent]);
  }

 private:
  std::vector<Epoch> last_;
};

struct Knowledge {
  Clock finished;
  Clock fenced;     // What had finished before a fence.proxy.async.
  Clock published;  // And before a __threadfence().

  void merge(const Knowledge& other) {
    finished.merge(other.finished);
    fenced.merge(other.fenced);
    published.merge(other.published);
  }

  void clear() {
    finished.clear();
    fenced.clear();
    published.clear();
  }
};

// The agents and epochs of one cluster.
struct Timeline {
  std::vector<Agent> agents;
  std::vector<uint32_t> agent_of{0};  // By epoch.

  Epoch next() const { return agent_of.size(); }

  uint32_t add_agent(Agent::Kind kind, const Warp* issuer) {
    agents.push_back({kind, issuer});
    return agents.size() - 1;
  }

  Epoch begin_epoch(uint32_t agent) {
    agent_of.push_back(agent);
    return next() - 1;
  }
};

// One kind of a warp's asynchronous work, in the groups of commit_group and wait_group.
class AsyncGroups {
 public:
  explicit AsyncGroups(Agent::Kind kind) : kind_(kind) {}

  Epoch issue(Warp& warp, Mask lanes);  // The epoch of work that starts now.
  void share(Epoch epoch);              // Takes part in work that another warp issued.
  void commit(Mask lanes);
  void wait(Warp& warp, Mask lanes, uint32_t pending_allowed);
  void hand_over(Timeline& timeline, Knowledge& heir);  // Whoever gets `heir` has waited for all work so far.
  bool all_awaited(const Timeline& timeline) const;
  void reset();

 private:
  struct Group {
    Epoch last;
    Mask lanes;
  };

  Agent::Kind kind_;
  Epoch last_ = 0;
  Epoch open_ = 0;
  Mask uncommitted_ = 0;
  std::deque<Group> groups_;
};

}  // namespace gpusim
