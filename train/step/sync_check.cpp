#include "train/step/sync_check.h"

#include <algorithm>

#include "engine/errors.h"
#include "engine/parameters.h"
#include "io/checksum.h"
#include "kernels/backend.h"

namespace ringlet {

void require_same_weights(Group& group, const Module& network, int64_t step) {
  for (const Parameter* parameter : network.parameters()) {
    uint32_t mine = 0;
    for_each_piece(parameter->value, [&](const Tensor& piece, int64_t /*first*/) {
      std::string bytes(piece.view().bytes(), '\0');
      piece.backend().download(piece.view().data, bytes.data(), std::ssize(bytes));
      mine = crc32c(bytes, mine);
    });
    const std::vector<uint32_t> all = group.gather(mine);
    const auto odd = std::ranges::find_if(all, [&](uint32_t other) { return other != all.front(); });
    if (odd == all.end()) continue;
    throw failure("--check-sync: after step {}, \"{}\" on rank {} differs from rank 0's", step, parameter->name,
                  odd - all.begin());
  }
}

}  // namespace ringlet
