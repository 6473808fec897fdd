#pragma once

#include "io/data/dataset.h"

namespace ringlet {

// Finds and pairs the image and label files of a set like MNIST. The classes are left to be counted.
Data load_idx_set(const std::string& path);

}  // namespace ringlet
