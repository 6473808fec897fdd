// Takes the place of nccl_link.cpp in a build without CUDA.
#include "dist/nccl_link.h"

namespace ringlet {

std::shared_ptr<Transport> make_nccl_transport(Group& /*group*/, Pool& /*pool*/) { throw Error(find_gpus().why_none); }

std::unique_ptr<Collectives> make_nccl_collectives(Group& /*group*/, Pool& /*pool*/) {
  throw Error(find_gpus().why_none);
}

NcclVersions nccl_versions() { return {}; }

}  // namespace ringlet
