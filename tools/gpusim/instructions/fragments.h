// How the matrices of tensor-core instructions are spread over a warp's registers, and their product.
//
// A matrix is cut into blocks of 8 rows by 16 bytes, one register each. Lane i holds row i / 4 of the block, and in it
// the 4 bytes from 4 * (i % 4) on.
#pragma once

#include <span>

#include "tools/gpusim/instructions/decoder.h"
#include "tools/gpusim/instructions/floating.h"

namespace gpusim {

constexpr int kTileRows = 16;    // Of A and of the result, for one warp.
constexpr int kTileColumns = 8;  // Of one block of B and of the result.
constexpr int kMaxDepth = 16;

using TileA = std::array<std::array<float, kMaxDepth>, kTileRows>;     // [row][k]
using TileB = std::array<std::array<float, kTileColumns>, kMaxDepth>;  // [k][column]

inline bool is_tensor_core_input(Type type) { return type.is_half() || type.kind == Type::tf32; }
inline int elements_per_word(Type type) { return type.kind == Type::tf32 ? 1 : 2; }

// Calls put(element's index, value) for the elements in some 32-bit words.
template <class Put>
void for_each_element(Type type, std::span<const uint32_t> words, const Put& put) {
  const int count = static_cast<int>(words.size());
  if (type.kind == Type::tf32) {
    for (int i = 0; i < count; ++i) put(i, std::bit_cast<float>(words[i] & kTf32Bits));
  } else if (type.kind == Type::bfloat) {
    for (int i = 0; i < 2 * count; ++i) put(i, Bf16::widen(words[i / 2] >> 16 * (i % 2)));
  } else {
    for (int i = 0; i < 2 * count; ++i) put(i, F16::widen(words[i / 2] >> 16 * (i % 2)));
  }
}

// The blocks of A alternate between its upper and lower half, and then move along k.
inline TileA unpack_a(Warp& warp, Type type, std::span<const Slot> registers) {
  TileA a{};
  const int width = 4 * elements_per_word(type);
  for (size_t block = 0; block < registers.size(); ++block) {
    const uint32_t* words = warp.values<uint32_t>(registers[block]).data();
    for (int row = 0; row < 8; ++row) {
      float* out = &a[row + 8 * (block % 2)][block / 2 * width];
      for_each_element(type, {words + 4 * row, 4}, [&](int k, float value) { out[k] = value; });
    }
  }
  return a;
}

// d = a * b + c for 16 x 8 sums in four f32 registers: columns 2 * (i % 4) and the next, of rows i / 4 and 8 below it.
// A tensor core adds in another order and cuts off where this rounds, so the last bits differ.
inline void multiply_add(Warp& warp, const TileA& a, const TileB& b, int depth, const Slot* c, const Slot* d) {
  std::array<Lanes<float>, 4> result;
  for (int half = 0; half < 2; ++half) {
    std::array<float, 2 * kWarpSize> sums;  // [row][column]
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int odd = 0; odd < 2; ++odd) sums[2 * lane + odd] = warp.get<float>(c[2 * half + odd], lane);
    }
    using Row [[gnu::vector_size(4 * kTileColumns), gnu::aligned(4)]] = float;
    Row* rows = reinterpret_cast<Row*>(sums.data());
    for (int k = 0; k < depth; ++k) {
      for (int row = 0; row < 8; ++row) rows[row] += a[8 * half + row][k] * *reinterpret_cast<const Row*>(b[k].data());
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int odd = 0; odd < 2; ++odd) result[2 * half + odd][lane] = sums[2 * lane + odd];
    }
  }
  for (int index = 0; index < 4; ++index) warp.values<float>(d[index]) = result[index];
}

// These instructions are undefined unless all 32 lanes run them together.
inline bool gather_whole_warp(Warp& warp, const Instruction& in, Mask lanes) {
  if (!warp.gather(in, lanes)) return false;
  if (lanes != kAllLanes)
    throw Fault(first_lane(lanes), "only {} lanes of the warp are left for an instruction that needs 32",
                std::popcount(lanes));
  return true;
}

}  // namespace gpusim
