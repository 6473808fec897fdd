// What gpusim keeps in the 128 opaque bytes of a CUtensorMap. Dimension 0 is the contiguous one.
#pragma once

#include <array>
#include <cstdint>

namespace gpusim {

constexpr uint32_t kMaxTensorRank = 5;
constexpr uint32_t kChunkBytes = 16;  // The unit in which TMA and wgmma move bytes.

struct TensorMap {
  static constexpr uint32_t kMagic = 0x70'4D'61'70;

  uint64_t address = 0;
  uint64_t unused = 0;                             // CUTLASS clears a bit of the real driver's here.
  std::array<uint64_t, kMaxTensorRank> strides{};  // Bytes; the first is the size of an element.
  std::array<uint32_t, kMaxTensorRank> last{};     // The size of each dimension, less 1.
  uint32_t magic = kMagic;
  std::array<uint16_t, kMaxTensorRank> box{};  // For im2col: channels and pixels.
  std::array<uint8_t, kMaxTensorRank> steps{};
  uint8_t rank = 0;
  uint8_t swizzle_bytes = 0;  // 0, 32, 64 or 128.
  bool rounds_to_tf32 = false;
  bool is_im2col = false;
  std::array<int16_t, kMaxTensorRank> lower{};  // The corners of im2col's bounding box, by dimension.
  std::array<int16_t, kMaxTensorRank> upper{};
};

static_assert(sizeof(TensorMap) <= 128);

// TMA and wgmma spread rows of `width` bytes over the banks: they exchange a row's 16-byte chunks by bits 7 to 9 of the
// shared address.
constexpr uint32_t swizzled(uint32_t address, uint32_t width) {
  return width == 0 ? address : address ^ (address >> 7 & (width / 16 - 1)) << 4;
}

}  // namespace gpusim
