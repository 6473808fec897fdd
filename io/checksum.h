#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace ringlet {

// CRC-32C. To go on from earlier bytes, pass their checksum.
uint32_t crc32c(std::string_view bytes, uint32_t before = 0);

// CRC-64, for telling millions of rows apart. It goes on from earlier bytes in the same way.
uint64_t crc64(std::string_view bytes, uint64_t before = 0);
uint64_t crc64_of_file(const std::filesystem::path& path);

// What TFRecord stores: rotated and offset, so that a checksum of bytes that hold a checksum stays a good one.
uint32_t masked_crc32c(std::string_view bytes);

}  // namespace ringlet
