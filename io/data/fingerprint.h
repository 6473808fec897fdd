#pragma once

#include <string>

#include "io/data/dataset.h"

namespace ringlet {

// The counts, the shape, and checksums of all labels and of some samples, in words. Ranks compare it, and checkpoints
// store it: with other wording, no earlier run could be resumed.
std::string fingerprint(const Data& data);

}  // namespace ringlet
