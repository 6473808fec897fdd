// The teaching ladder: matmul and convolution from the plainest kernel up to the ones that ship, one idea at a time.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "kernels/backend.h"

namespace ringlet::cuda::ladder {

enum class Operation { matmul, convolution };

struct Kernel;

struct Rung {
  Operation operation;
  std::string_view name;
  std::string_view idea;  // What it adds to the rung below.
  CudaOptions options;
  const Kernel* kernel = nullptr;  // Null where the rung is the tier that the options name.
};

// Each operation's, from the bottom up.
std::span<const Rung> rungs();

const Rung& rung_named(std::string_view name);

// A CUDA back end whose matmul or forward convolution is this rung. A rung with a kernel of its own computes only the
// bare operation, and throws if given more: a bias, an activation, a pool, a transpose, or a row that is not padded
// to 8.
std::shared_ptr<Backend> make_backend(int index, const Rung& rung);

}  // namespace ringlet::cuda::ladder
