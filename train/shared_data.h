#pragma once

#include "dist/group.h"
#include "io/data/dataset.h"
#include "train/flags.h"

namespace ringlet {

// The data that the flags name, loaded by every rank and checked to be the same on all.
Data load_shared_data(Group& group, const Flags& flags, const Model& model);

}  // namespace ringlet
