#pragma once

#include "dist/job/placement.h"
#include "engine/tape.h"

namespace ringlet {

// What Context::sum_over_ranks does, in order with the pool's back end. The buckets travel meanwhile, so it has a link
// of its own. That is made at the first sum: a network that never sums pays nothing, and no first step is captured.
RankSum make_rank_sum(const std::shared_ptr<Group>& group, Link link, Pool& pool);

}  // namespace ringlet
