// The ranks of the job that doctor was started in: where they are, and whether they can sum.
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "app/doctor/checks.h"
#include "dist/job/mpi_library.h"
#include "engine/tensor.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

constexpr int64_t kRingFloats = 4 << 20;  // About the gradient of the cnn.
constexpr int64_t kSimulatedRingFloats = 4 << 10;
constexpr int kTimedSums = 3;

struct Seat {
  int threads;
  int cpus;  // That the rank may run on.
  int host_cpus;
  int gpu;
};

void describe_host(const std::string& host, const std::map<int, Seat>& seats, bool on_gpu, const Tell& tell) {
  std::vector<std::string> ranks;
  int bound_to = 0;
  for (const auto& [rank, seat] : seats) {
    ranks.push_back(fmt::format("rank {} has {}{}", rank, on_gpu ? fmt::format("GPU {} and ", seat.gpu) : "",
                                counted(seat.threads, "thread")));
    bound_to += seat.cpus;
  }
  tell({Level::ok, fmt::format("on {}, {}", host, fmt::join(ranks, ", "))});

  if (const int cpus = seats.begin()->second.host_cpus; bound_to < cpus) {
    tell({Level::note, fmt::format("on {}, the ranks are bound to {} of the {} CPUs", host, bound_to, cpus),
          "give mpirun --bind-to none, or ask the job system for more CPUs a task"});
  }
}

// Whole numbers, whose sums are exact in any order. The prime period shows a slice that lands in the wrong place.
bool sums_correctly(Collectives& ring, const Tensor& buffer) {
  constexpr int64_t kPeriod = 251;
  const int64_t ranks = ring.size();
  const int64_t sum_of_ranks = ranks * (ranks - 1) / 2;
  std::vector<float> mine(buffer.size(0));
  std::vector<float> sums(buffer.size(0));
  for (int64_t i = 0; i < buffer.size(0); ++i) {
    mine[i] = static_cast<float>(i % kPeriod + ring.rank());
    sums[i] = static_cast<float>(i % kPeriod * ranks + sum_of_ranks);
  }
  buffer.upload(mine);
  ring.all_reduce(buffer.view());
  return buffer.download() == sums;
}

// The count is fixed, since all ranks must make the same calls.
double milliseconds_to_sum(Collectives& ring, const Tensor& buffer) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kTimedSums; ++i) ring.all_reduce(buffer.view());
  buffer.backend().synchronize();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / kTimedSums;
}

}  // namespace

void check_placement(Group& group, const Placement& placement, int launched, const Tell& tell) {
  if (launched > group.size()) {
    const MpiLibrary library = mpi_library();
    return tell({Level::problem,
                 fmt::format("{} ranks were started, but each runs alone: the launcher is not that of {}", launched,
                             library.name),
                 fmt::format("use the mpirun that came with {}, or build Ringlet again with the launcher's MPI",
                             library.file)});
  }

  const std::vector<std::string> hosts = group.gather_messages(host_name());
  const auto cpus = static_cast<int>(std::thread::hardware_concurrency());
  const std::vector<Seat> seats = group.gather(Seat{placement.threads, placement.cpus, cpus, placement.gpu});
  std::map<std::string, std::map<int, Seat>> by_host;
  for (int rank = 0; rank < group.size(); ++rank) by_host[hosts[rank]][rank] = seats[rank];

  tell({Level::ok, fmt::format("{} on {}, computing on {} ({})", counted(group.size(), "rank"),
                               counted(std::ssize(by_host), "host"),
                               placement.on_gpu() ? counted(placement.gpu_count, "GPU") : "the CPU",
                               placement.reason.substr(0, placement.reason.find(';')))});
  for (const auto& [host, its_seats] : by_host) describe_host(host, its_seats, placement.on_gpu(), tell);
  if (placement.link == Link::staged) {
    tell({Level::note, "ranks share a GPU, so gradients are staged through MPI",
          fmt::format("start one rank for each GPU: -np {}", placement.gpu_count)});
  }
}

void check_ring(const std::shared_ptr<Group>& group, const Placement& placement, const Tell& tell) {
  if (group->size() == 1) return;
  group->set_activity("the ring all-reduce");
  const auto pool = std::make_shared<Pool>(make_backend(placement));
  const std::unique_ptr<Collectives> ring = make_collectives(group, placement, Algorithm::ring, *pool);
  const bool simulated = is_simulated(pool->backend());
  const int64_t floats = round_up(simulated ? kSimulatedRingFloats : kRingFloats, group->size() * kAlignment);
  const Tensor buffer(*pool, {floats}, DType::f32);
  const std::string what = fmt::format("a ring all-reduce over {}", placement.link == Link::nccl ? "NCCL" : "MPI");

  const std::vector<int> right = group->gather<int>(sums_correctly(*ring, buffer) ? 1 : 0);
  if (const int64_t wrong = std::ranges::count(right, 0); wrong > 0) {
    return tell({Level::problem, fmt::format("{} gives wrong sums on {}", what, counted(wrong, "rank")),
                 "do not train on these ranks; try one host, or --device cpu, to find the link at fault, and under "
                 "NCCL try NCCL_P2P_DISABLE=1"});
  }
  if (simulated) return tell({Level::ok, what + " is correct, and not timed, as gpusim has no speed to tell"});

  const double milliseconds = std::ranges::max(group->gather(milliseconds_to_sum(*ring, buffer)));
  tell({.text = fmt::format("{} is correct; {} MiB take {:.1f} ms", what, buffer.view().bytes() >> 20, milliseconds),
        .figures = {{"all-reduce ms", milliseconds}}});
}

}  // namespace ringlet
