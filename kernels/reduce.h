// Sums over a view.
#pragma once

#include "kernels/family.h"

namespace ringlet {

struct ReduceKernels : Family {
  virtual int64_t workspace_bytes(View x) const = 0;                 // Reads only the view's sizes.
  virtual void column_sums(View x, Slot sums, void* workspace) = 0;  // A bias's gradient.
  // relu_backward() into dz, which is neither of its inputs, and the column sums of dz if they are wanted.
  virtual void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) = 0;
  virtual void sum_squares(View x, Slot sum, void* workspace) = 0;  // Into 1 x 1: a gradient's squared norm.
};

}  // namespace ringlet
