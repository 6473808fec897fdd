// Copies between the tensors and the blocks that the products work on. Bound by loads and stores.
#pragma once

#include "kernels/cpu/sparse/plan.h"

namespace ringlet::cpu::sparse {

// The floats in a vector of this processor.
int64_t vector_lanes();

// One filter of w into its place in every block, with zeros for the channels that it lacks; and back, for its gradient.
void pack_filter(const Plan& plan, int64_t filter, View w, float* blocks);
void unpack_filter(const Plan& plan, int64_t filter, const float* blocks, Slot dw);

// Some blocks of a region of x into copies that lie plan.piece_floats apart; and back, to be added to dx.
void copy_blocks(const Plan& plan, View x, const Region& region, Span blocks, float* copies);
void add_blocks(const Plan& plan, View dx, const Region& region, Span blocks, float* copies);

}  // namespace ringlet::cpu::sparse
