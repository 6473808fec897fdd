// The vector code of algorithm.cpp: one matrix product, whose left factor is looked up through two tables.
#pragma once

#include <span>

#include "kernels/cpu/conv_algorithm.h"

namespace ringlet::cpu::narrow {

constexpr int kTileRows = 6;

// The filters in a panel: two vectors.
int64_t panel_width();

// out[i, :] = act(bias[:] + sum over k of a[rows[i] + depth[k]] panel[k, :]). The weight gradient adds the sum to out.
struct Product {
  const float* a;
  std::span<const int64_t> rows;  // Followed by kTileRows spare entries.
  std::span<const int64_t> depth;
  const float* panel;  // In the forward pass the biases lie before it, as one more row.
  Act act;
  View out;
};

// The panel is for the columns of `out` from `first` on.
void multiply(const Product& product, Pass pass, int64_t first);

// Makes the panel for the weight gradient: dy's columns from `first` on, taken back through `act`. Adds them to the
// same columns of `dbias`.
void pack_gradient(View dy, View y, Act act, int64_t first, float* panel, float* dbias);

}  // namespace ringlet::cpu::narrow
