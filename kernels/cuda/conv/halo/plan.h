// The launch rule of narrow convolutions, which is all about shared memory.
#pragma once

#include <algorithm>

#include "kernels/conv.h"
#include "kernels/cuda/launch.h"

namespace ringlet::cuda::halo {

constexpr int kMostChannels = 64;
constexpr int kTallestTile = 16;
constexpr int kTileHeightStep = 4;

// Grey and colour pixels are narrower than a vector.
constexpr bool is_first_layer(const Conv& conv) { return pitch_of(conv.in.c) % 8 != 0; }

// The height of the tallest tile for which bytes(height) fit, or 0.
template <class Bytes>
int tallest_tile(const Device& device, Bytes bytes) {
  for (int height = kTallestTile; height >= kTallestTile / 2; height -= kTileHeightStep) {
    if (bytes(height) <= device.shared.per_block) return height;
  }
  return 0;
}

// Each kernel is compiled for 16, 32 and 64 filters. This picks what belongs to the least that holds `filters`.
template <class T>
constexpr T for_filters(int64_t filters, T for_16, T for_32, T for_64) {
  if (filters <= 16) return for_16;
  return filters <= 32 ? for_32 : for_64;
}

constexpr int padded_filters(int64_t filters) { return for_filters(filters, 16, 32, 64); }

}  // namespace ringlet::cuda::halo
