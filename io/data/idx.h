// IDX, the format of MNIST: two zero bytes, an element type, a number of dimensions, their sizes as big-endian 32-bit
// integers, and the elements. A file may be gzipped, whatever its name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "io/limits.h"
#include "kernels/descriptors.h"

namespace ringlet {

constexpr int64_t kMaxIdxBytes = int64_t{16} << 30;  // A file is held in memory, by every rank.

struct IdxImages {
  Images shape;
  std::unique_ptr<uint8_t[]> pixels;
};

IdxImages read_idx_images(const std::filesystem::path& path);             // Bytes, [N, H, W] or [N, H, W, C].
std::vector<int32_t> read_idx_labels(const std::filesystem::path& path);  // Integers of any width, [N].

}  // namespace ringlet
