#pragma once

#include "io/data/dataset.h"
#include "io/data/options.h"

namespace ringlet {

// Moves rows from training to validation: options.val_split is a fraction if below 1, else a count.
void hold_out(Data& data, const DataOptions& options);

}  // namespace ringlet
