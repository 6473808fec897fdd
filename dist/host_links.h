#pragma once

#include <algorithm>

#include "dist/job/group.h"
#include "dist/two_level_ring.h"

namespace ringlet {

// A ring between the host memories of some of a group's ranks.
class HostLinks final : public RingLinks {
 public:
  HostLinks(std::shared_ptr<Group> group, std::vector<int> members)
      : group_(std::move(group)), members_(std::move(members)) {}

  static Connect within(const std::shared_ptr<Group>& group) {
    return [group](const std::vector<int>& members) { return std::make_shared<HostLinks>(group, members); };
  }

  int rank() const override { return static_cast<int>(std::ranges::find(members_, group_->rank()) - members_.begin()); }
  int size() const override { return static_cast<int>(members_.size()); }

  void exchange(View send, int to, View receive, int from) override {
    group_->start_send(send, members_[to]);
    group_->exchange({}, members_[to], receive, members_[from]);
  }

  void finish_sends() override { group_->finish_sends(); }

 private:
  std::shared_ptr<Group> group_;
  std::vector<int> members_;
};

}  // namespace ringlet
