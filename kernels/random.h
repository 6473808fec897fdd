// Counter-based random numbers. A value depends only on what it is for, never on who asks first, so every rank,
// thread and device gets the same one.
#pragma once

#include <Random123/philox.h>

#include <cstdint>

#include "kernels/descriptors.h"

namespace ringlet {

using RandomWords = r123::Philox4x32::ctr_type;  // Four words of 32 bits.

// The third word of the counter keeps the uses apart. Ops count up from 0, the others down from the top.
constexpr uint32_t kWeightStream = 0xFFFFFFFF;
constexpr uint32_t kShuffleStream = 0xFFFFFFFE;
constexpr uint32_t kSplitStream = 0xFFFFFFFD;
constexpr uint32_t kAugmentStream = 0xFFFFFFFC;

R123_CUDA_DEVICE inline RandomWords random_words(uint64_t seed, RandomWords counter) {
  return r123::Philox4x32()(counter, {{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)}});
}

// The top 24 bits as a float in [0, 1).
constexpr float unit_interval(uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24F; }

// The words for elements 4 group to 4 group + 3 of one of this rank's samples, counted in HWC order without padding.
R123_CUDA_DEVICE inline RandomWords dropout_bits(const Dropout& dropout, const StepState& state, int64_t sample,
                                                 int64_t group) {
  return random_words(state.seed, {{static_cast<uint32_t>(group), static_cast<uint32_t>(state.first_sample + sample),
                                    dropout.op, static_cast<uint32_t>(state.step)}});
}

// What an element with this word is multiplied by.
constexpr float dropout_factor(const Dropout& dropout, uint32_t word) {
  return unit_interval(word) < dropout.rate ? 0.0F : 1.0F / (1.0F - dropout.rate);
}

}  // namespace ringlet
