#pragma once

#include "io/data/classes.h"
#include "io/data/splits.h"

namespace ringlet {

// Checks and indexes every record. A validation or test split without labels becomes `unlabelled`.
Data load_tfrecords(const SplitFiles& files, const DataOptions& options, Labels& labels);

}  // namespace ringlet
