#include "labs/product.h"

namespace ringlet::lab {

Checks checks() {
  const Rung rung{cuda::ladder::kRegisterTiles, "register_tiles_kernel"};
  const auto measured = [=] { rung.check(128, 128, 128); };
  return {{"one_tile", [=] { rung.check(128, 128, 8); }},
          {"many_tiles", [=] { rung.check(256, 384, 32); }},
          {"ragged_edges",
           [=] {
             rung.check(131, 37, 21);
             rung.check(1, 133, 5);
           }},
          {"intensity", measured},
          {"register_reuse", measured},
          {"in_registers", measured},
          {"bank_conflicts", measured},
          {"occupancy", measured},
          {"time", [=] { rung.time(); }}};
}

}  // namespace ringlet::lab
