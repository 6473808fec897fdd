// Reductions of a whole view, each in one launch and without atomic sums. Bound by memory traffic.
#include "kernels/cuda/common/column_sums.cuh"
#include "kernels/cuda/common/packed.cuh"
#include "kernels/reduce.h"

namespace ringlet::cuda {
namespace {

// The Source of dz, for a layer with a ReLU.
template <class P>
struct Gated {
  Matrix<P> y;
  Matrix<P> dy;

  __device__ Floats<P> load(int row, int col) const { return widened(gated(y.read(row, col), dy.read(row, col))); }
};

constexpr int kMinSquaresPerThread = 64;  // For fewer, one more block is not worth its partial sum.

// lab: atomics
// The grid strides over x, which is one row. The last block to finish adds up the sums of all.
template <class P>
__global__ void sum_squares_kernel(Matrix<P> x, float* block_sums, unsigned* counter, Scalars<float> total) {
  follow_previous_kernel();
  constexpr int kBlockLoad = kBlockThreads * P::kSize;
  constexpr int kBlockRound = kLoadsInFlight * kBlockLoad;
  const unsigned count = x.pitch;
  Floats<P> squares{};
#pragma unroll 1
  for (unsigned first = blockIdx.x * kBlockRound + threadIdx.x * P::kSize; first < count;
       first += gridDim.x * kBlockRound) {
    Floats<P> loaded[kLoadsInFlight];
    for (int i = 0; i < kLoadsInFlight; ++i) loaded[i] = x.load(0, min(first + i * kBlockLoad, count - P::kSize));
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * kBlockLoad >= count) break;
      for (int j = 0; j < P::kSize; ++j) squares[j] += loaded[i][j] * loaded[i][j];
    }
  }
  float sum = 0;
  for (const float square : squares.values) sum += square;
  sum = block_sum(sum);

  if (threadIdx.x == 0) block_sums[blockIdx.x] = sum;
  if (!arrives_last(counter, gridDim.x)) return;
  sum = 0;
  for (unsigned block = threadIdx.x; block < gridDim.x; block += kBlockThreads) sum += __ldcg(block_sums + block);
  sum = block_sum(sum);
  if (threadIdx.x == 0) total.store(0, 0, {sum});
}
// end of lab

int64_t sum_squares_blocks(const Device& device, View x) {
  return std::min<int64_t>(ceil_div(x.stored(), kBlockThreads * kMinSquaresPerThread),
                           device.multiprocessors * kBlocksPerMultiprocessor);
}

struct CudaReduce final : OnDevice<ReduceKernels> {
  using OnDevice::OnDevice;

  int64_t workspace_bytes(View x) const override {
    return size_of(DType::f32) *
           std::max<int64_t>({Bands(device_, x, kRowBands).partial_sums(),
                              Bands(device_, x, kSquareBands).partial_sums(), sum_squares_blocks(device_, x)});
  }

  void column_sums(View x, Slot sums, void* workspace) override {
    const View sizes{nullptr, x.type, x.rows, x.cols, x.pitch};
    choose_packet({x, sums.view}, [&]<class P>(P) {
      launch_column_sums<P, kLoadsInFlight>(device_, Matrix<P>(x), sizes, sums, workspace);
    });
  }

  void relu_backward_and_sums(View y, View dy, View dz, Slot sums, void* workspace) override {
    choose_packet({dy, y, dz, sums.view}, [&]<class P>(P) {
      launch_column_sums<P, kLoadsInFlight / 2>(device_, Gated<P>{y, dy}, dz, sums, workspace);
    });
  }

  void sum_squares(View x, Slot sum, void* workspace) override {
    x = flattened(x);
    choose_packet({x}, [&]<class P>(P) {
      launch_kernel(device_, "sum_squares", sum_squares_kernel<P>, sum_squares_blocks(device_, x), kBlockThreads, 0, x,
                    static_cast<float*>(workspace), device_.counters, sum);
    });
  }
};

}  // namespace

std::unique_ptr<ReduceKernels> reduce_kernels(const Device& device) { return std::make_unique<CudaReduce>(device); }

}  // namespace ringlet::cuda
