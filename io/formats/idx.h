// IDX, the format of MNIST: two zero bytes, an element type, a number of dimensions, their sizes as big-endian 32-bit
// integers, and the elements. A file may be gzipped, whatever its name.
#pragma once

#include "io/formats/array_set.h"

namespace ringlet {

ImageArray read_idx_images(const std::filesystem::path& path);            // Bytes, [N, H, W] or [N, H, W, C].
std::vector<int32_t> read_idx_labels(const std::filesystem::path& path);  // Integers, [N] or as QMNIST's [N, 8].

}  // namespace ringlet
