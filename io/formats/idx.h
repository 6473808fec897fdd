// IDX, the format of MNIST: two zero bytes, an element type, a number of dimensions, their sizes as big-endian 32-bit
// integers, and the elements. A file may be gzipped, whatever its name.
#pragma once

#include "io/formats/array_set.h"

namespace ringlet {

// The number of dimensions of the IDX file that starts so, once unpacked; 0 if it is none.
int idx_dimensions(std::string_view start);

ImageArray read_idx_images(const std::filesystem::path& path);            // Bytes, [N, H, W] or [N, H, W, C].
std::vector<int32_t> read_idx_labels(const std::filesystem::path& path);  // Integers, [N] or as QMNIST's [N, 8].

}  // namespace ringlet
