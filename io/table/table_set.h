#pragma once

#include "io/data/dataset.h"
#include "io/data/split_files.h"

namespace ringlet {

// CSV files with a header and a target column, complete with the held-out rows, the classes and the encoding.
Data load_table(const SplitFiles& files, const DataOptions& options);

}  // namespace ringlet
