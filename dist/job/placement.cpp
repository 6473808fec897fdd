#include "dist/job/placement.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "dist/host_links.h"
#include "dist/job/mpi_library.h"
#include "dist/nccl_link.h"
#include "dist/sharded_optimizer.h"
#include "dist/staged.h"
#include "engine/errors.h"

namespace ringlet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resources, host, cpus, gpus, capability, why_no_gpu, nccl_host_id, buses, nccl)

namespace {

constexpr int kFirstNcclForMig = 23007;  // Earlier ones tell GPUs apart by their bus.

Resources own_resources(DeviceChoice choice) {
  Resources own{.host = host_name()};

  cpu_set_t mask{};  // Not the number of online CPUs: mpirun and job systems bind ranks to some of them.
  sched_getaffinity(0, sizeof(mask), &mask);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) own.cpus.push_back(cpu);
  }

  if (choice == DeviceChoice::cpu) return own;
  const GpuSearch search = find_gpus();
  for (const Gpu& gpu : search.gpus) {
    own.gpus.push_back(gpu.uuid);
    own.buses.push_back(gpu.bus);
  }
  if (!search.gpus.empty()) own.capability = std::ranges::min(search.gpus, {}, &Gpu::built_for).built_for;
  own.nccl = nccl_versions().loaded;
  own.why_no_gpu = search.why_none;
  if (const char* id = std::getenv("NCCL_HOSTID")) own.nccl_host_id = id;
  return own;
}

// Each CPU is divided among the ranks that may run on it.
int fair_threads(const std::vector<Resources>& ranks, const Resources& own) {
  double share = 0;
  for (const int cpu : own.cpus) {
    const auto may_use = [&](const Resources& other) {
      return other.host == own.host && std::ranges::binary_search(other.cpus, cpu);
    };
    share += 1.0 / static_cast<double>(std::ranges::count_if(ranks, may_use));
  }
  return std::max(1, static_cast<int>(share + 1e-6));
}

// In rank order, each takes the least used of the GPUs that it sees. UUIDs tell them apart, because with
// CUDA_VISIBLE_DEVICES one index can mean different GPUs to different ranks.
void deal_gpus(const std::vector<Resources>& ranks, int rank, Placement& placement) {
  std::map<std::string, int> users;
  std::set<std::pair<std::string, std::string>> distinct_gpus;
  std::set<std::tuple<std::string, std::string, std::string>> distinct_cards;
  for (int other = 0; other < std::ssize(ranks); ++other) {
    const std::vector<std::string>& gpus = ranks[other].gpus;
    const auto taken = std::ranges::min_element(gpus, {}, [&](const std::string& uuid) { return users[uuid]; });
    ++users[*taken];
    distinct_gpus.emplace(ranks[other].nccl_host_id, *taken);
    distinct_cards.emplace(ranks[other].host, ranks[other].nccl_host_id, ranks[other].buses.at(taken - gpus.begin()));
    if (other == rank) placement.gpu = static_cast<int>(taken - gpus.begin());
  }
  placement.capability = std::ranges::min(ranks, {}, &Resources::capability).capability;
  placement.gpu_count = static_cast<int>(std::ranges::count_if(users, [](const auto& gpu) { return gpu.second > 0; }));

  const int nccl = std::ranges::min(ranks, {}, &Resources::nccl).nccl;
  if (distinct_gpus.size() < ranks.size()) {
    placement.why_staged = "ranks share a GPU";
  } else if (nccl == 0 && ranks.size() > 1) {
    placement.why_staged = "this build has no NCCL";
  } else if (distinct_cards.size() < ranks.size() && nccl < kFirstNcclForMig) {
    placement.why_staged = "ranks have MIG slices of one card, which NCCL refuses before 2.30.7";
  }
  placement.link = placement.why_staged.empty() ? Link::nccl : Link::staged;
}

// For the rank that this process is, whose environment has a say too.
Placement place_here(const std::vector<Resources>& ranks, int rank, DeviceChoice choice, int threads) {
  Placement placement = place(ranks, rank, choice, threads);
  if (const char* limit = std::getenv("OMP_NUM_THREADS"); threads == 0 && limit != nullptr) {  // As job systems set it.
    if (const int64_t most = std::strtol(limit, nullptr, 10); most > 0)
      placement.threads = static_cast<int>(std::min<int64_t>(placement.threads, most));
  }
  return placement;
}

std::unique_ptr<Collectives> make_ring(const Group& group, std::vector<int> hosts, const Connect& connect, Pool& pool) {
  hosts.resize(group.size());
  return std::make_unique<TwoLevelRing>(group.rank(), hosts, connect, pool);
}

}  // namespace

Placement place(const std::vector<Resources>& ranks, int rank, DeviceChoice choice, int threads) {
  Placement placement{.threads = threads > 0 ? threads : fair_threads(ranks, ranks[rank]),
                      .cpus = static_cast<int>(ranks[rank].cpus.size()),
                      .reason = "as asked"};
  for (const Resources& one : ranks) {
    const auto is_beside = [&](const Resources& other) {
      return other.host == one.host && other.nccl_host_id == one.nccl_host_id;
    };
    placement.hosts.push_back(static_cast<int>(std::ranges::find_if(ranks, is_beside) - ranks.begin()));
  }
  if (choice == DeviceChoice::cpu) return placement;

  const auto without = std::ranges::find_if(ranks, [](const Resources& other) { return other.gpus.empty(); });
  if (without == ranks.end()) {
    deal_gpus(ranks, rank, placement);
    if (choice == DeviceChoice::automatic) placement.reason = "every rank sees a GPU";
    return placement;
  }
  const std::string where =
      without == ranks.begin() ? "" : fmt::format(" for rank {} on {}", without - ranks.begin(), without->host);
  placement.reason = fmt::format("no GPU{}: {}", where, without->why_no_gpu);
  if (choice == DeviceChoice::cuda) throw bad_input("--device cuda: {}", placement.reason);
  return placement;
}

Placement place(Group& group, DeviceChoice choice, int threads) {
  std::vector<Resources> ranks;
  for (const std::string& text : group.gather_messages(nlohmann::json(own_resources(choice)).dump())) {
    ranks.push_back(nlohmann::json::parse(text).get<Resources>());
  }
  return place_here(ranks, group.rank(), choice, threads);
}

Placement place_alone(DeviceChoice choice, int threads) {
  return place_here({own_resources(choice)}, 0, choice, threads);
}

std::shared_ptr<Backend> make_backend(const Placement& placement, CudaOptions options) {
  if (!placement.on_gpu()) return make_cpu_backend(placement.threads);
  if (placement.has_own_gpu()) options.links = std::min(placement.gpu_count - 1, 2);  // Two ranks need only one.
  return make_cuda_backend(placement.gpu, options);
}

// Over NCCL each turn of each bucket costs launches, so a bucket grows with the ranks. Staging waits for the GPU, which
// on a shared one takes other ranks' turns, and overlaps nothing.
int64_t bucket_bytes(const Placement& placement) {
  if (placement.link == Link::staged) return Buckets::kAllAtOnce;
  return ShardedOptimizer::kBucketBytes * (placement.has_own_gpu() ? std::min(placement.gpu_count, 8) : 1);
}

std::unique_ptr<Collectives> make_collectives(const std::shared_ptr<Group>& group, const Placement& placement,
                                              Algorithm algorithm, Pool& pool) {
  const auto on_host = [&](Pool& host) {
    return algorithm == Algorithm::ring ? make_ring(*group, placement.hosts, HostLinks::within(group), host)
                                        : group->native_collectives(host);
  };
  if (group->size() == 1) return std::make_unique<Ring>(group, pool);  // It sends nothing.
  // One thread: this runs beside the network, whose own threads have the cores.
  if (placement.link == Link::host) return on_host(*std::make_shared<Pool>(make_cpu_backend(1)));
  if (placement.link == Link::staged)
    return std::make_unique<Staged>(on_host(*std::make_shared<Pool>(make_cpu_backend(placement.threads))), pool);
  if (algorithm == Algorithm::native) return make_nccl_collectives(*group, pool);
  const auto connect = [&](const std::vector<int>& members) { return make_nccl_links(*group, members, pool); };
  return make_ring(*group, placement.hosts, connect, pool);
}

}  // namespace ringlet
