#include "labs/product.h"

namespace ringlet::lab {
namespace {

void check_ragged_edges(const Rung& rung) {
  rung.check(131, 37, 70);
  rung.check(5, 133, 9);
}

}  // namespace

Checks checks() {
  const Rung plain{cuda::ladder::kTensorCores, "tensor_cores_kernel", DType::bf16};
  const Rung tiled{cuda::ladder::kLoadMatrix, "ldmatrix_kernel", DType::bf16};
  const auto measured = [=] { tiled.check(128, 128, 256); };
  return {{"one_fragment", [=] { plain.check(16, 8, 16); }},
          {"many_fragments", [=] { plain.check(64, 96, 48); }},
          {"one_tile", [=] { tiled.check(128, 128, 64); }},
          {"many_tiles", [=] { tiled.check(256, 384, 128); }},
          {"ragged_edges",
           [=] {
             check_ragged_edges(plain);
             check_ragged_edges(tiled);
           }},
          {"plain_instructions", [=] { plain.check(64, 64, 256); }},
          {"tiled_instructions", measured},
          {"fragment_reuse", measured},
          {"bank_conflicts", measured},
          {"time", [=] { tiled.time(); }}};
}

}  // namespace ringlet::lab
