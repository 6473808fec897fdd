// Batch normalisation, with the residual sum and the activation that follow it.
#pragma once

#include "kernels/family.h"
#include "kernels/step.h"

namespace ringlet {

// y = act((x - mean) / sqrt(variance + epsilon) weight + bias + residual), with a mean and a variance for each column.
//
// Without `moments`, those are the running ones. With it, they are of the valid rows of all ranks, and the running ones
// move towards them. Rows that only pad the batch are then zero in y and in every gradient.
struct Norm {
  View x;
  View weight;
  View bias;
  View running_mean;  // These two are f32.
  View running_variance;
  View residual;  // Optional.
  Act act = Act::none;
  float epsilon = 0;
  float momentum = 0;

  // f32, and these three rows for each rank. Sums of x and of its square would be shorter, and could just be added
  // over the ranks, but their difference has no digits left where the mean is far from zero.
  enum Row { kCount, kMean, kSquares, kRowsPerRank };  // The squares are those of x - mean.
  View moments;
  const StepState* state = nullptr;
  int64_t samples = 0;  // The rows of x divide evenly among this many.

  constexpr int64_t ranks() const { return moments.rows / kRowsPerRank; }
  constexpr float* moment(int64_t rank, Row row) const { return moments.row(rank * kRowsPerRank + row); }
  constexpr int64_t valid_rows() const {
    return moments && state->rows < samples ? state->rows * (x.rows / samples) : x.rows;
  }
};

// With dz the gradient before the activation, and n the valid rows of all ranks:
//   dresidual = dz,  dbias = sum of dz,  dweight = sum of dz h,  where h = (x - mean) / sqrt(variance + epsilon),
//   dx = (dz - dbias / n - h dweight / n) weight / sqrt(variance + epsilon).
// In dx, dbias and dweight are those of all ranks; with running statistics their two terms fall away.
struct NormGradients {
  View y;  // Where there is no residual, a back end may find the activation's gate from x instead.
  View dy;
  enum Row { kBias, kWeight, kRows };
  View sums;  // f32: dbias and dweight.
  Slot dx;
  Slot dweight;
  Slot dbias;
  Slot dresidual;
};

// In each direction, the caller adds up the first kernel's `moments` or `sums` over the ranks before the second runs.
struct NormKernels : Family {
  virtual int64_t workspace_bytes(View x) const = 0;  // Reads only the view's sizes.

  virtual void measure(const Norm& norm, int rank, void* workspace) = 0;  // The other ranks' rows become zero.
  virtual void normalize(const Norm& norm, View y, void* workspace) = 0;

  virtual void sum_gradients(const Norm& norm, const NormGradients& gradients, void* workspace) = 0;
  virtual void pass_gradients(const Norm& norm, const NormGradients& gradients, void* workspace) = 0;  // dx, dresidual
};

}  // namespace ringlet
