// Counter-based random numbers. A value depends only on what it is for, never on who asks first, so every rank,
// thread and device gets the same one.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/elementwise.h"

namespace ringlet {

using RandomWords = std::array<uint32_t, 4>;

// The third word of the counter keeps the uses apart. Ops count up from 0, the others down from the top.
constexpr uint32_t kWeightStream = 0xFFFFFFFF;
constexpr uint32_t kShuffleStream = 0xFFFFFFFE;
constexpr uint32_t kSplitStream = 0xFFFFFFFD;
constexpr uint32_t kAugmentStream = 0xFFFFFFFC;

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011): a small cipher with the seed
// as its key. The tests compare it with the authors' Random123, which conda-forge does not have.
constexpr RandomWords random_words(uint64_t seed, RandomWords counter) {
  auto low_key = static_cast<uint32_t>(seed);
  auto high_key = static_cast<uint32_t>(seed >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t left = uint64_t{0xD2511F53} * counter[0];
    const uint64_t right = uint64_t{0xCD9E8D57} * counter[2];
    counter = {{static_cast<uint32_t>(right >> 32) ^ counter[1] ^ low_key, static_cast<uint32_t>(right),
                static_cast<uint32_t>(left >> 32) ^ counter[3] ^ high_key, static_cast<uint32_t>(left)}};
    low_key += 0x9E3779B9;
    high_key += 0xBB67AE85;
  }
  return counter;
}

// The top 24 bits as a float in [0, 1).
constexpr float unit_interval(uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24F; }

// The words for elements 4 group to 4 group + 3 of one of this rank's samples, counted in HWC order without padding.
constexpr RandomWords dropout_bits(const Dropout& dropout, const StepState& state, int64_t sample, int64_t group) {
  return random_words(state.seed, {{static_cast<uint32_t>(group), static_cast<uint32_t>(state.first_sample + sample),
                                    dropout.op, static_cast<uint32_t>(state.step)}});
}

// What an element with this word is multiplied by.
constexpr float dropout_factor(const Dropout& dropout, uint32_t word) {
  return unit_interval(word) < dropout.rate ? 0.0F : 1.0F / (1.0F - dropout.rate);
}

}  // namespace ringlet
