#pragma once

#include <memory>

#include "dist/job/group.h"
#include "engine/pool.h"

namespace ringlet {

// Both connect the group's GPUs, one to a rank, and enqueue their work on the stream of the pool's back end.
std::shared_ptr<Transport> make_nccl_transport(Group& group, Pool& pool);
std::unique_ptr<Collectives> make_nccl_collectives(Group& group, Pool& pool);

// Each is 10000 major + 100 minor + patch, as NCCL packs them, or 0 in a build without CUDA.
struct NcclVersions {
  int built_with = 0;
  int loaded = 0;
};

NcclVersions nccl_versions();

}  // namespace ringlet
