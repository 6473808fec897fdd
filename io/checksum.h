#pragma once

#include <cstdint>
#include <string_view>

namespace ringlet {

// CRC-32C. To go on from earlier bytes, pass their checksum.
uint32_t crc32c(std::string_view bytes, uint32_t before = 0);

// What TFRecord stores: rotated and offset, so that a checksum of bytes that hold a checksum stays a good one.
uint32_t masked_crc32c(std::string_view bytes);

}  // namespace ringlet
