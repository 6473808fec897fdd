// A tiled product touches its factors in one place only: where it copies their tiles. So the patches need never be
// stored, if that copy finds them in the images. Here this is done to the plainest tiled product, that of
// matmul_shared_tiles.cu; the shipped tiers do the same to theirs.
#include "kernels/cuda/ladder/patches.cuh"

namespace ringlet::cuda::ladder {
namespace {

constexpr int kSide = 32;

__global__ void implicit_gemm_kernel(Patches patches, Grid<float> filters, Grid<float> out) {
  __shared__ float patch_tile[kSide][kSide];
  __shared__ float filter_tile[kSide][kSide + 1];  // A warp reads a column, which the padding spreads over all banks.
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int pixel = blockIdx.x * kSide + y;
  const int first_filter = blockIdx.y * kSide;

  float sum = 0;
  for (int first = 0; first < filters.cols; first += kSide) {
    patch_tile[y][x] = patches.load(pixel, first + x);
    filter_tile[y][x] = filters.load(first_filter + y, first + x);
    __syncthreads();
    for (int k = 0; k < kSide; ++k) sum += patch_tile[y][k] * filter_tile[x][k];
    __syncthreads();
  }
  out.store(pixel, first_filter + x, sum);
}

void run(const Device& device, const Conv& conv, const ConvViews& views, void* /*workspace*/) {
  implicit_gemm_kernel<<<blocks_over(views.y, kSide), dim3(kSide, kSide), 0, device.stream>>>(
      Patches(conv, views.x), Grid<float>(as_filters(conv, views.w)), Grid<float>(views.y));
  check_launch("the implicit GEMM");
}

}  // namespace

const Kernel kImplicitGemm{.convolve = run};

}  // namespace ringlet::cuda::ladder
