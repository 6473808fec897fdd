#pragma once

#include "io/data/dataset.h"
#include "io/data/options.h"

namespace ringlet {

// Finds the format and the splits from a folder, a file or a glob, and holds out the validation rows.
Data load_data(const std::string& path, const DataOptions& options = {});

}  // namespace ringlet
