// What asynchronous copies need of mbarriers.
#pragma once

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {

// `address` is a shared or a generic one.
Mbarrier& mbarrier_at(Warp& warp, int lane, uint64_t address);

// Counts arrivals and changes the number of bytes still expected. The phase ends when nothing is left of either.
void update_mbarrier(Warp& warp, int lane, Mbarrier& barrier, int64_t arrivals, int64_t bytes);

}  // namespace gpusim
