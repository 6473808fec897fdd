#pragma once

#include <memory>

#include "dist/job/group.h"
#include "dist/two_level_ring.h"

namespace ringlet {

// Both connect the group's GPUs, one to a rank, and enqueue their work on the stream of the pool's back end.
std::shared_ptr<RingLinks> make_nccl_links(Group& group, const std::vector<int>& members, Pool& pool);  // See Connect.
std::unique_ptr<Collectives> make_nccl_collectives(Group& group, Pool& pool);

// Each is 10000 major + 100 minor + patch, as NCCL packs them, or 0 in a build without NCCL.
struct NcclVersions {
  int built_with = 0;
  int loaded = 0;
};

NcclVersions nccl_versions();

}  // namespace ringlet
