#pragma once

#include "dist/job/group.h"
#include "engine/module.h"

namespace ringlet {

// Throws on every rank, naming the first tensor that differs, unless all hold the same bits in every parameter.
void require_same_weights(Group& group, const Module& network, int64_t step);

}  // namespace ringlet
