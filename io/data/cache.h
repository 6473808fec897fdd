#pragma once

#include "io/data/dataset.h"

namespace ringlet {

// Makes the splits that are read from files keep what they read, up to `bytes` in all.
//
// Nothing is ever evicted. An epoch reads each row once, in a new order, so no row is likelier to be next than another,
// and replacing one would only cost a copy.
void cache_samples(Data& data, int64_t bytes);

}  // namespace ringlet
