// The sums of a matrix's columns, in one launch. The matrix is cut into strips of columns and bands of rows, with a
// block for each piece, and the last block of a strip to finish adds up that strip's bands. Bound by memory traffic.
//
// The rows come from a Source, which has load(row, col) as a Matrix does, but may compute them. A layer's
// backward pass so gets its bias gradient from the kernel that writes the gradient of its output.
#pragma once

#include <bit>

#include "kernels/cuda/common/arrival.cuh"
#include "kernels/cuda/common/reduce.cuh"

namespace ringlet::cuda {

struct BandRule {
  int min_elements;  // For fewer, one more block is not worth its partial sums.
  int resident;      // Blocks on a multiprocessor. All of them run at once.
};

constexpr BandRule kRowBands{8192, kBlocksPerMultiprocessor};
constexpr BandRule kSquareBands{2048, 3};  // A row stands for four pixels, whose sums take more registers.

// How the matrix is cut. It depends on the sizes alone, as the size of a workspace must.
struct Bands {
  static constexpr int kStripCols = 64;  // A cache line of bf16.

  int strips;
  int most;  // In a strip. It never falls as rows are added, where `count` may.
  int rows;  // In each band.
  int count;

  Bands(const Device& device, View x, BandRule rule) : strips(ceil_div(x.pitch, kStripCols)) {
    most = std::min(std::max<int64_t>(device.multiprocessors * rule.resident / strips, 1),
                    ceil_div(x.rows * std::min<int64_t>(x.pitch, kStripCols), rule.min_elements));
    rows = ceil_div(x.rows, most);
    count = ceil_div(x.rows, rows);
  }

  dim3 grid() const { return dim3(strips, count); }

  // Of a block whose threads take packets of this many columns.
  static dim3 threads(View x, int packet) {
    const unsigned across = std::bit_ceil<unsigned>(std::min<int64_t>(x.pitch, kStripCols) / packet);
    return {across, kBlockThreads / across};
  }

  int64_t partial_sums() const { return most == 1 ? 0 : int64_t{strips} * most * kStripCols; }
};

// One strip's partial sums, as a Source with a row for each band.
template <class P>
struct BandSums {
  float* strip;

  __device__ float* at(int band, int col) const { return strip + band * Bands::kStripCols + col % Bands::kStripCols; }

  __device__ Floats<P> load(int band, int col) const {
    if constexpr (P::kSize == 1) {
      return {__ldcg(at(band, col))};
    } else {
      float4 fours[P::kSize / 4];
      for (int i = 0; i < P::kSize / 4; ++i) fours[i] = __ldcg(reinterpret_cast<const float4*>(at(band, col)) + i);
      return same_bits<Floats<P>>(fours);
    }
  }
};

// Threads along x take a packet of columns each, and those along y share the rows from `begin` to `end`. Calls
// use(row, load(row)) for this thread's, with kLoads of them in flight.
template <int kLoads, class Load, class Use>
__device__ void for_own_rows(int begin, int end, Load load, Use use) {
#pragma unroll 1
  for (int first = begin + threadIdx.y; first < end; first += kLoads * blockDim.y) {
    decltype(load(0)) loaded[kLoads];
    // Past the end it is cheaper to load a row again than to branch between the loads.
#pragma unroll
    for (int i = 0; i < kLoads; ++i) loaded[i] = load(min(first + i * blockDim.y, end - 1));
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (const int row = first + i * blockDim.y; row < end) use(row, loaded[i]);
    }
  }
}

// Returns this thread's share of the sum, and shows `keep` each packet on the way.
template <class P, int kLoads, class Source, class Keep>
__device__ Floats<P> sum_rows(const Source& source, int begin, int end, int col, Keep keep) {
  Floats<P> sum{};
  const auto load = [&](int row) { return source.load(row, col); };
  for_own_rows<kLoads>(begin, end, load, [&](int row, const Floats<P>& values) {
    keep(row, values);
    sum += values;
  });
  return sum;
}

// `x` has the sizes of the source, and if it has memory too, gets the source's values. `sums` is optional.
template <class P, int kLoads, class Source>
__global__ void column_sums_kernel(Source source, Matrix<P> x, int band_rows, float* partial_sums, unsigned* counters,
                                   Matrix<Floats<P>> sums) {
  follow_previous_kernel();
  const int strip = blockIdx.x;
  const int band = blockIdx.y;
  const int bands = gridDim.y;
  const int col = strip * Bands::kStripCols + threadIdx.x * P::kSize;
  const int begin = band * band_rows;
  const int rows = col < x.pitch ? min(band_rows, x.rows - begin) : 0;
  Floats<P> sum = sum_rows<P, kLoads>(source, begin, begin + rows, col, [&](int row, const Floats<P>& values) {
    if (x) x.store_whole(row, col, values);
  });
  if (!sums) return;
  sum = sum_along_y(sum);

  if (bands > 1) {
    const BandSums<P> partial{partial_sums + strip * bands * Bands::kStripCols};
    if (threadIdx.y == 0) write_packet(partial.at(band, col), sum);
    if (!arrives_last(counters + strip, bands)) return;
    sum = sum_along_y(sum_rows<P, kLoadsInFlight>(partial, 0, bands, col, [](int, const Floats<P>&) {}));
  }
  if (threadIdx.y == 0 && col < sums.pitch) sums.store(0, col, sum);
}

// A thread has kLoads packets of the source in flight.
template <class P, int kLoads, class Source>
void launch_column_sums(const Device& device, const Source& source, View x, Slot sums, void* workspace,
                        BandRule rule = kRowBands) {
  const Bands bands(device, x, rule);
  launch_kernel(device, "column_sums", column_sums_kernel<P, kLoads, Source>, bands.grid(), Bands::threads(x, P::kSize),
                0, source, x, bands.rows, static_cast<float*>(workspace), device.counters, sums);
}

}  // namespace ringlet::cuda
