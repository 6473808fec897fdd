// Which device and how many threads each rank gets, and so how the ranks are linked.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dist/job/group.h"
#include "engine/pool.h"

namespace ringlet {

enum class DeviceChoice { automatic, cpu, cuda };
enum class Algorithm { ring, native };  // Our own ring, or the collectives of MPI or NCCL.

enum class Link {
  host,    // The ranks compute on the CPU.
  nccl,    // Each has a GPU to itself.
  staged,  // They are on GPUs that NCCL cannot link.
};

inline std::string name_of(Link link) { return link == Link::host ? "mpi" : link == Link::nccl ? "nccl" : "staged"; }

// What one rank can use.
struct Resources {
  std::string host;
  std::vector<int> cpus;          // Its affinity mask.
  std::vector<std::string> gpus;  // UUIDs, by device index.
  int capability = 0;             // The least of their Gpu::built_for.
  std::string why_no_gpu;
  std::string nccl_host_id;        // NCCL takes ranks with different NCCL_HOSTID for different hosts, even on one GPU.
  std::vector<std::string> buses;  // Of the GPUs.
  int nccl = 0;                    // NcclVersions::loaded.
};

struct Placement {
  Link link = Link::host;
  int gpu = 0;         // This rank's device index.
  int gpu_count = 0;   // In use by all ranks together.
  int capability = 0;  // The least of any rank's, so that all choose the same precision.
  int threads = 1;
  int cpus = 1;        // In this rank's affinity mask.
  std::string reason;  // Why this kind of device.
  std::string why_staged;
  std::vector<int> hosts;  // For each rank, the first rank of its host. Empty for a ring in the order of the ranks.

  bool on_gpu() const { return link != Link::host; }
  bool has_own_gpu() const { return link == Link::nccl; }
};

// Decides from every rank's resources. `threads` is 0 to share the CPUs out.
Placement place(const std::vector<Resources>& ranks, int rank, DeviceChoice choice, int threads);

// The same for the machines that the group is running on.
Placement place(Group& group, DeviceChoice choice, int threads);
// And for a process that is no rank of a job.
Placement place_alone(DeviceChoice choice, int threads);

std::shared_ptr<Backend> make_backend(const Placement& placement, CudaOptions options = {});

// How much of the gradient is to travel at once.
int64_t bucket_bytes(const Placement& placement);

// The pool is of the placement's back end, or of a fork of it.
std::unique_ptr<Collectives> make_collectives(const std::shared_ptr<Group>& group, const Placement& placement,
                                              Algorithm algorithm, Pool& pool);

}  // namespace ringlet
