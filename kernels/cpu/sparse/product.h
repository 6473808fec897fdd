// A sparse matrix times a dense one whose rows are a few vectors long: the inner loops of algorithm.cpp.
#pragma once

#include <span>

#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/sparse/winner_lists.h"

namespace ringlet::cpu::sparse {

constexpr int kMostSummedVectors = 11;  // At once. Each takes a vector register, and a general one for an address.

// Vector i of the patch at a corner is at piece[corner + places[i]]. The vectors of a filter follow one another.
struct Product {
  SparseMatrix dz;
  float* piece;
  std::span<const int64_t> places;
  float* filters;
};

// Runs of memory that will be needed next.
using Runs = std::span<std::span<const std::byte>>;

// For the weight gradient dz has a row for each filter, and filters += dz patches. For the data gradient it has a row
// for each corner, and patches += dz filters. Meanwhile some of what is `ahead` is fetched and struck off.
void multiply(const Product& product, Pass pass, Runs& ahead);

}  // namespace ringlet::cpu::sparse
