// Reductions of a whole view, in two passes instead of atomics: blocks leave partial sums in the workspace, and a
// second launch adds those. Bound by memory traffic.
#include "kernels/cuda/reduce.cuh"

namespace ringlet::cuda {
namespace {

constexpr int kBlocksPerMultiprocessor = 4;  // Enough loads in flight to keep the memory busy.
constexpr int kMinLoadsPerThread = 16;       // With fewer, one more block is not worth its partial sum.

// Row blockIdx.y of `sums` gets the column sums of that band of rows.
__global__ void column_sums_kernel(Matrix x, int band_rows, Matrix sums) {
  const int begin = blockIdx.y * band_rows;
  const Quad sum = sum_columns(x, begin, begin + min(band_rows, x.rows - begin));
  if (threadIdx.y == 0 && column_of_thread() < sums.pitch) sums.store(blockIdx.y, column_of_thread(), sum);
}

// Row blockIdx.x of `sums` gets the sum of the squares that this block met as the grid strode over x.
__global__ void sum_squares_kernel(const float* x, int count, Matrix sums) {
  constexpr int kBlockLoad = kBlockThreads * kQuad;
  constexpr int kBlockRound = kLoadsInFlight * kBlockLoad;
  Quad squares{};
  for (unsigned first = blockIdx.x * kBlockRound; first < count; first += gridDim.x * kBlockRound) {
    Quad quads[kLoadsInFlight];
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int at = first + i * kBlockLoad + threadIdx.x * kQuad;
      quads[i] = load_quad(x + at, count - at);
    }
    for (const Quad& quad : quads) {
      for (int i = 0; i < kQuad; ++i) squares[i] += quad[i] * quad[i];
    }
  }
  const float sum = block_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
  if (threadIdx.x == 0) sums.store(blockIdx.x, 0, {sum});
}

void sum_bands(const Device& device, View x, int64_t band_rows, Slot sums) {
  const dim3 block = column_sum_block(band_rows, sums.view.pitch);
  const dim3 grid(ceil_div(sums.view.pitch, block.x * kQuad), ceil_div(x.rows, band_rows));
  column_sums_kernel<<<grid, block, 0, device.stream>>>(x, band_rows, sums);
  check_launch("column_sums");
}

int64_t rows_per_band(const Device& device, View x) {
  const dim3 block = column_sum_block(x.rows, pitch_of(x.cols));
  const int64_t blocks_across = ceil_div(pitch_of(x.cols), block.x * kQuad);
  const int64_t bands = ceil_div(device.multiprocessors * kBlocksPerMultiprocessor, blocks_across);
  return std::max<int64_t>(ceil_div(x.rows, bands), block.y * kMinLoadsPerThread);
}

View band_sums(const Device& device, View x, void* workspace) {
  return Carver(workspace).matrix(ceil_div(x.rows, rows_per_band(device, x)), x.cols);
}

View block_sums(const Device& device, View x, void* workspace) {
  const int64_t blocks = std::min<int64_t>(ceil_div(x.stored(), kBlockThreads * kQuad * kMinLoadsPerThread),
                                           device.multiprocessors * kBlocksPerMultiprocessor);
  return Carver(workspace).matrix(blocks, 1);
}

}  // namespace

int64_t column_sums_bytes(const Device& device, View x) { return band_sums(device, x, nullptr).bytes(); }

void column_sums(const Device& device, View x, Slot sums, void* workspace) {
  const View bands = band_sums(device, x, workspace);
  if (bands.rows == 1) return sum_bands(device, x, x.rows, sums);
  sum_bands(device, x, rows_per_band(device, x), overwrite(bands));
  sum_bands(device, bands, bands.rows, sums);
}

int64_t sum_squares_bytes(const Device& device, View x) { return block_sums(device, x, nullptr).bytes(); }

void sum_squares(const Device& device, View x, Slot sum, void* workspace) {
  require_indexable(x, DType::f32);
  const View blocks = block_sums(device, x, workspace);
  sum_squares_kernel<<<blocks.rows, kBlockThreads, 0, device.stream>>>(x.row(), x.stored(), blocks);
  check_launch("sum_squares");
  sum_bands(device, blocks, blocks.rows, sum);
}

}  // namespace ringlet::cuda
