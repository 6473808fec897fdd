#include "dist/job/placement.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "dist/job/mpi_library.h"
#include "dist/nccl_link.h"
#include "dist/ring.h"
#include "dist/staged.h"
#include "engine/errors.h"

namespace ringlet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resources, host, cpus, gpus, capability, why_no_gpu, nccl_host_id)

namespace {

Resources own_resources(DeviceChoice choice) {
  Resources own{.host = host_name()};

  cpu_set_t mask{};  // Not the number of online CPUs: mpirun and job systems bind ranks to some of them.
  sched_getaffinity(0, sizeof(mask), &mask);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) own.cpus.push_back(cpu);
  }

  if (choice == DeviceChoice::cpu) return own;
  const GpuSearch search = find_gpus();
  for (const Gpu& gpu : search.gpus) own.gpus.push_back(gpu.uuid);
  if (!search.gpus.empty()) own.capability = std::ranges::min(search.gpus, {}, &Gpu::capability).capability;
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
  std::set<std::pair<std::string, std::string>> distinct_to_nccl;
  for (int other = 0; other < std::ssize(ranks); ++other) {
    const std::vector<std::string>& gpus = ranks[other].gpus;
    const auto taken = std::ranges::min_element(gpus, {}, [&](const std::string& uuid) { return users[uuid]; });
    ++users[*taken];
    distinct_to_nccl.emplace(ranks[other].nccl_host_id, *taken);
    if (other == rank) placement.gpu = static_cast<int>(taken - gpus.begin());
  }
  placement.capability = std::ranges::min(ranks, {}, &Resources::capability).capability;
  placement.gpu_count = static_cast<int>(std::ranges::count_if(users, [](const auto& gpu) { return gpu.second > 0; }));
  placement.link = distinct_to_nccl.size() == ranks.size() ? Link::nccl : Link::staged;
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

std::unique_ptr<Collectives> on_host(const std::shared_ptr<Group>& group, Algorithm algorithm, Pool& pool) {
  return algorithm == Algorithm::ring ? std::make_unique<Ring>(group, pool) : group->native_collectives(pool);
}

}  // namespace

Placement place(const std::vector<Resources>& ranks, int rank, DeviceChoice choice, int threads) {
  Placement placement{.threads = threads > 0 ? threads : fair_threads(ranks, ranks[rank]),
                      .cpus = static_cast<int>(ranks[rank].cpus.size()),
                      .reason = "as asked"};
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

std::shared_ptr<Backend> make_backend(const Placement& placement, const CudaOptions& options) {
  return placement.on_gpu() ? make_cuda_backend(placement.gpu, options) : make_cpu_backend(placement.threads);
}

std::unique_ptr<Collectives> make_collectives(const std::shared_ptr<Group>& group, const Placement& placement,
                                              Algorithm algorithm, Pool& pool) {
  if (placement.link == Link::host) {
    if (group->size() == 1) return on_host(group, algorithm, pool);
    // One thread: this runs beside the network, whose own threads have the cores.
    return on_host(group, algorithm, *std::make_shared<Pool>(make_cpu_backend(1)));
  }
  if (placement.link == Link::staged) {
    const auto host = std::make_shared<Pool>(make_cpu_backend(placement.threads));
    return std::make_unique<Staged>(on_host(group, algorithm, *host), pool);
  }
  if (algorithm == Algorithm::native) return make_nccl_collectives(*group, pool);
  // A ring of one sends nothing, and is spared NCCL's slow start.
  return std::make_unique<Ring>(group->size() == 1 ? group : make_nccl_transport(*group, pool), pool);
}

}  // namespace ringlet
