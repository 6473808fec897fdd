// The wgmma tier leans on the driver, the assembler and the chip more than any other. So before a process trusts it, a
// few small products must come out as they do on the mma tier.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "kernels/backend.h"

namespace ringlet::cuda::hopper {

// A layer whose three products are compared, planned as if the GPU had this many multiprocessors.
template <class Layer>
struct Probe {
  Layer layer;
  int multiprocessors;
};

// Together they take every operand and epilogue, every shape of cluster, split sums, and several tasks in one block.
// A dense layer is given by its forward pass.
inline constexpr std::array kDenseProbes{
    Probe<Matmul>{{.m = 20, .n = 70, .k = 1560, .transpose_b = true, .act = Act::relu}, 4}};
inline constexpr std::array kConvProbes{Probe<Conv>{{{4, 7, 7, 130}, 70, {{2, 1}, 1, {1, 0}}, Act::relu}, 20},
                                        Probe<Conv>{{{4, 7, 14, 130}, 70, {{1, 2}, {1, 2}, {0, 1}}}, 2}};

// The products of a dense layer's data gradient and weight gradient.
constexpr std::array<Matmul, 2> gradients_of(const Matmul& forward) {
  return {{{.m = forward.m, .n = forward.k, .k = forward.n},
           {.m = forward.n, .n = forward.k, .k = forward.m, .transpose_a = true}}};
}

using MakeBackend = std::function<std::shared_ptr<Backend>(int multiprocessors)>;

// Throws, with advice, unless these back ends give the results of the mma tier on the GPU with this index.
void check_against_mma(int index, const MakeBackend& make_suspect);

// That, for the wgmma tier, unless it has passed on this GPU in this process.
void check_once(int index);

}  // namespace ringlet::cuda::hopper
