// The stages of a Winograd convolution. With X a tile of the input, W a filter and D a tile of the output's gradient:
//
//   V = B X B'     U = G W G'     Z = A D A'
//   y = A' (sum over channels of V * U) A
//   dx += B' (sum over filters of Z * U) B
//   dw = G' (sum over tiles of Z * V) G
//
// For each point of a tile, each of those sums is a matrix product. Every stage here runs on the calling thread.
#pragma once

#include "kernels/carver.h"
#include "kernels/cpu/blocking/caches.h"
#include "kernels/cpu/winograd/tiling.h"

namespace ringlet::cpu::winograd {

constexpr int64_t kPanel = kLineFloats;
constexpr int64_t kTileRows = 6;  // Products work on whole multiples of this many rows.

// A matrix for each point, cut into panels of kPanel columns.
struct Planes {
  float* data = nullptr;
  int64_t plane = 0;  // Floats from one point to the next,
  int64_t row = 0;    // from one row to the next,
  int64_t panel = 0;  // and from one panel to the next.

  float* at(int64_t i, int64_t j) const { return data + i * row + j / kPanel * panel + j % kPanel; }

  // Row after row, as the left factor of a product must be.
  static Planes by_rows(const Method& method, int64_t rows, int64_t cols, Carver& memory);
  // Panel after panel, the order in which a product reads its right factor and writes its result.
  static Planes by_panels(const Method& method, int64_t rows, int64_t cols, Carver& memory);
};

// What one call of a stage covers. Row 0 of the planes is the first of the tiles; the channels begin with a panel.
struct Block {
  const Tiling& tiling;
  Span tiles;
  Span channels;
};

// The output, as the stages that touch it see it.
struct Output {
  View y;
  View winners;
  View dy;
};

// What the output depends on besides the sums.
struct Input {
  View x;
  const float* bias = nullptr;  // With zeros for the padding.
  // A window of zeros in x sums to rounding noise if its tile holds anything else. Where the bias is zero, as in a new
  // network, that noise would open ReLU's gate on half of a black background. This makes those sums zero again.
  bool keeps_zeros = false;
};

void transform_input(const Block& block, View x, const Planes& v);
// Pools, adds the bias and activates.
void restore_output(const Block& block, const Planes& sums, const Input& input, const Output& output);
// Undoes the activation and the pool, and adds each filter's gradients to `dbias`.
void transform_gradient(const Block& block, const Output& output, const Planes& z, float* dbias);
// The tiles overlap, so those of an image must come in order: the first to reach a pixel overwrites it.
void restore_input_gradient(const Block& block, const Planes& sums, Slot dx);

// These take the kPanel filters from `first` on. The planes have a row for each filter, or if transposed a column.
void transform_filters(const Tiling& tiling, int64_t first, View w, const Planes& u);
void transform_filters_transposed(const Tiling& tiling, int64_t first, View w, const Planes& u);
void restore_filter_gradients(const Tiling& tiling, int64_t first, const Planes& sums, Slot dw);

// c = a b at each of the points, with a by rows and the others by panels. Rows and columns past the last are computed
// from whatever lies there, and nothing reads them.
struct Product {
  Planes a;
  Planes b;
  Planes c;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t depth = 0;
  bool transpose_a = false;
  bool accumulate = false;
};

void multiply(const Product& product, Span points);

}  // namespace ringlet::cpu::winograd
