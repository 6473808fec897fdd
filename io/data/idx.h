// IDX, the format of MNIST: two zero bytes, an element type, a number of dimensions, their sizes as big-endian 32-bit
// integers, and the elements. A file may be gzipped, whatever its name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "io/data/byte_store.h"
#include "io/limits.h"
#include "kernels/descriptors.h"

namespace ringlet {

constexpr int64_t kMaxIdxBytes = int64_t{16} << 30;

struct IdxImages {
  Images shape;
  ByteStore unpacked;
  std::optional<InputFile> file;  // Set instead of `unpacked` for a large plain file, which is read in place.
  int64_t header_bytes = 0;

  void read(int64_t image, std::span<uint8_t> pixels) const;
};

// The number of dimensions of the IDX file that starts so, once unpacked; 0 if it is none.
int idx_dimensions(std::string_view start);

IdxImages read_idx_images(const std::filesystem::path& path);             // Bytes, [N, H, W] or [N, H, W, C].
std::vector<int32_t> read_idx_labels(const std::filesystem::path& path);  // Integers of any width, [N].

}  // namespace ringlet
