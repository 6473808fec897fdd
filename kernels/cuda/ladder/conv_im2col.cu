// Writes the patches out and calls matmul, which brings all of the other ladder's ideas at once.
// The price is memory and its traffic: a 5 x 5 window stores every input 25 times.
#include "kernels/carver.h"
#include "kernels/cuda/ladder/patches.cuh"
#include "kernels/matmul.h"

namespace ringlet::cuda::ladder {
namespace {

constexpr int kSide = 32;

__global__ void im2col_kernel(Patches patches, Grid<float> stored) {
  const int row = blockIdx.x * kSide + threadIdx.y;
  const int col = blockIdx.y * kSide + threadIdx.x;
  stored.store(row, col, patches.load(row, col));
}

struct Workspace {
  Matmul product;
  View patches;
  void* for_matmul;

  Workspace(const Device& device, const Conv& conv, Carver& carver)
      : product{.m = conv.out().pixels(), .n = conv.filters, .k = patch_length(conv), .transpose_b = true},
        patches(carver.matrix(product.m, product.k)),
        for_matmul(carver.take<std::byte>(matmul_kernels(device)->workspace_bytes(product))) {}
};

void run(const Device& device, const Conv& conv, const ConvViews& views, void* workspace) {
  Carver carver(workspace);
  const Workspace work(device, conv, carver);
  im2col_kernel<<<blocks_over(work.patches, kSide), dim3(kSide, kSide), 0, device.stream>>>(Patches(conv, views.x),
                                                                                            Grid<float>(work.patches));
  check_launch("im2col");
  matmul_kernels(device)->multiply(work.product, work.patches, as_filters(conv, views.w), {}, overwrite(views.y),
                                   work.for_matmul);
}

int64_t bytes(const Device& device, const Conv& conv) { return bytes_for<Workspace>(device, conv); }

}  // namespace

const Kernel kIm2col{.convolve = run, .workspace_bytes = bytes};

}  // namespace ringlet::cuda::ladder
