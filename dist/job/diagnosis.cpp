#include "dist/job/diagnosis.h"

#include <algorithm>
#include <utility>

#include "engine/errors.h"

namespace ringlet {
namespace {

using State = RankStatus::State;

constexpr size_t kMostNamed = 4;

template <class Test>
std::vector<int> ranks_that(const std::vector<RankStatus>& ranks, const Test& test) {
  std::vector<int> found;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (test(ranks[rank])) found.push_back(rank);
  }
  return found;
}

// "rank 2 on a, rank 3 on b, which are"
std::string subject(const std::vector<int>& ranks, const std::vector<std::string>& hosts) {
  std::string text;
  for (size_t i = 0; i < std::min(ranks.size(), kMostNamed); ++i)
    text += fmt::format("rank {} on {}, ", ranks[i], hosts[ranks[i]]);
  if (ranks.size() > kMostNamed) text += fmt::format("and {} more, ", ranks.size() - kMostNamed);
  return text + (ranks.size() == 1 ? "which is" : "which are");
}

std::string waited_for(const std::vector<RankStatus>& ranks, const std::vector<std::string>& hosts) {
  const std::vector<int> silent = ranks_that(ranks, [](const RankStatus& one) { return one.state == State::silent; });
  if (!silent.empty()) return subject(silent, hosts) + " not answering: stopped, or cut off from the network";

  // Under NCCL no rank knows that it is waiting, but those who wait have come further than the one they wait for.
  const auto place = [](const RankStatus& one) { return std::pair(one.waiting, one.activities); };
  const auto last = place(std::ranges::min(ranks, {}, place));
  const std::vector<int> behind = ranks_that(ranks, [&](const RankStatus& one) { return place(one) == last; });
  if (behind.size() == ranks.size())
    return "the other ranks, which all answer: a GPU may hang, or the network that carries the gradients";
  return fmt::format("{} still busy with {}", subject(behind, hosts), ranks[behind.front()].text);
}

}  // namespace

bool all_failed(const std::vector<RankStatus>& ranks) {
  return std::ranges::count(ranks, State::failed, &RankStatus::state) == std::ssize(ranks);
}

Error diagnose(const std::vector<RankStatus>& ranks, const std::vector<std::string>& hosts, double timeout) {
  const auto gravest = std::ranges::max_element(ranks, {}, &RankStatus::state);  // The first, if several are as grave.
  const auto rank = gravest - ranks.begin();
  if (all_failed(ranks)) return Error(gravest->text, gravest->cause);
  if (gravest->state == State::failed) return Error(fmt::format("rank {}: {}", rank, gravest->text), gravest->cause);
  if (gravest->state == State::cut_off)
    return failure("rank {}: {}, waiting for {}", rank, gravest->text, waited_for(ranks, hosts));
  return failure("{}: timed out after {} s waiting for {}", gravest->text, timeout, waited_for(ranks, hosts));
}

}  // namespace ringlet
