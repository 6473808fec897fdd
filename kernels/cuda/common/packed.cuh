// Comparing and choosing elements as they are stored, without widening them. Two bf16 share a word of 32 bits, and on
// sm_90 one instruction compares both. A comparison gives a mask: ones over each element for which it holds.
#pragma once

#include "kernels/cuda/common/streaming.cuh"

namespace ringlet::cuda {

// A packet as it lies in registers. A single bf16 is the lower half of its word.
template <class P>
struct Packed {
  using T = P::Element;
  static constexpr int kPerWord = sizeof(uint32_t) / sizeof(T);
  static constexpr int kWords = ceil_div(P::kSize, kPerWord);

  uint32_t words[kWords] = {};

  Packed() = default;
  __device__ Packed(P packet) { memcpy(words, &packet, sizeof(P)); }

  __device__ P packet() const {
    P packet;
    memcpy(&packet, words, sizeof(P));
    return packet;
  }

  // The same bits in the place of every element, and those of one element.
  __device__ static Packed repeated(uint32_t bits) {
    Packed all;
    for (uint32_t& word : all.words) word = kPerWord == 2 ? bits * 0x10001 : bits;
    return all;
  }
  __device__ uint8_t low_byte(int element) const { return words[element / kPerWord] >> element % kPerWord * 16; }
};

// a > b
template <class T>
__device__ uint32_t greater(uint32_t a, uint32_t b) {
  if (std::is_same_v<T, float>) return __uint_as_float(a) > __uint_as_float(b) ? ~0U : 0;
  return __hgt2_mask(same_bits<__nv_bfloat162>(a), same_bits<__nv_bfloat162>(b));
}

// !(a <= b), which also holds if either is NaN.
template <class T>
__device__ uint32_t not_at_most(uint32_t a, uint32_t b) {
  if (std::is_same_v<T, float>) return __uint_as_float(a) <= __uint_as_float(b) ? 0 : ~0U;
  return __hgtu2_mask(same_bits<__nv_bfloat162>(a), same_bits<__nv_bfloat162>(b));
}

// mask ? a : b, bit by bit. The assembler makes one instruction of it.
constexpr uint32_t choose(uint32_t mask, uint32_t a, uint32_t b) { return b ^ (mask & (a ^ b)); }

// y <= 0 ? 0 : dy
template <class P>
__device__ P gated(P y, P dy) {
  const Packed<P> gate = y;
  Packed<P> gradient = dy;
  for (int i = 0; i < gate.kWords; ++i) gradient.words[i] &= not_at_most<typename P::Element>(gate.words[i], 0);
  return gradient.packet();
}

}  // namespace ringlet::cuda
