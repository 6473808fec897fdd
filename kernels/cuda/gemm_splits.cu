// The second half of split-K. Atomic additions would spare this launch, but their order changes from run to run.
#include "kernels/cuda/gemm.cuh"
#include "kernels/cuda/reduce.cuh"

namespace ringlet::cuda {
namespace {

// Row s of `splits` is the whole result of split s, so the product is its column sums.
__global__ void sum_splits_kernel(Matrix splits, Divisor pitch, Epilogue epilogue) {
  const Quad sums = sum_columns(splits, 0, splits.rows);
  const auto [row, col] = pitch.divide(column_of_thread());
  if (threadIdx.y != 0 || row >= epilogue.rows()) return;

  // The output may be padded further than the partial results, and a row's last thread sees to that.
  const int end = col + kQuad < pitch.value() ? col + kQuad : epilogue.width();
  for (int first = col; first < end; first += kQuad) epilogue.store(epilogue.row(row), epilogue.columns(first), sums);
}

}  // namespace

void sum_splits(const Device& device, View partials, int64_t splits, const Epilogue& epilogue) {
  const int64_t each = partials.stored() / splits;
  const dim3 block = column_sum_block(splits, each);
  sum_splits_kernel<<<ceil_div(each, block.x * kQuad), block, 0, device.stream>>>(
      View{partials.data, DType::f32, splits, each, each}, Divisor(partials.pitch), epilogue);
  check_launch("sum_splits");
}

}  // namespace ringlet::cuda
