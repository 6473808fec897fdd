// Matrix products.
#pragma once

#include "kernels/family.h"

namespace ringlet {

// c = act(op(a) op(b) + bias), where c is m x n and the products sum over k. The views may have any pitch.
struct Matmul {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool transpose_a = false;  // a is stored k x m.
  bool transpose_b = false;  // b is stored n x k.
  Act act = Act::none;
};

struct MatmulKernels : Family {
  virtual int64_t workspace_bytes(const Matmul& matmul) const = 0;

  // When c accumulates, its old value joins the sum before the activation. The bias is optional.
  virtual void multiply(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) = 0;
};

}  // namespace ringlet
