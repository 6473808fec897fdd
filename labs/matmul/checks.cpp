#include "labs/product.h"

namespace ringlet::lab {

Checks checks() {
  const Rung rung{cuda::ladder::kSharedTiles, "shared_tiles_kernel"};
  const auto measured = [=] { rung.check(64, 64, 128); };
  return {{"one_tile", [=] { rung.check(32, 32, 32); }},
          {"many_tiles", [=] { rung.check(96, 64, 128); }},
          {"ragged_edges",
           [=] {
             rung.check(45, 37, 70);
             rung.check(1, 65, 5);
             rung.check(33, 5, 33);
           }},
          {"coalescing", measured},
          {"reuse", measured},
          {"bank_conflicts", measured},
          {"time", [=] { rung.time(); }}};
}

}  // namespace ringlet::lab
