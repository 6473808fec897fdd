// Takes the place of nccl_link.cpp in a build without NCCL, where several GPUs are linked through the host.
#include "dist/nccl_link.h"

namespace ringlet {

std::shared_ptr<RingLinks> make_nccl_links(Group& /*group*/, const std::vector<int>& /*members*/, Pool& /*pool*/) {
  throw Error("this build has no NCCL");
}

std::unique_ptr<Collectives> make_nccl_collectives(Group& /*group*/, Pool& /*pool*/) {
  throw Error("this build has no NCCL");
}

NcclVersions nccl_versions() { return {}; }

}  // namespace ringlet
