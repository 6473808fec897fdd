// Batch norm. All four kernels cut the matrix as column_sums.cuh does, so a thread keeps its columns, and their factors
// stay in its registers while it goes down the rows. Bound by memory traffic.
#include "kernels/cuda/common/column_sums.cuh"
#include "kernels/norm_channel.h"

namespace ringlet::cuda {
namespace {

constexpr BandRule kNormBands{8192, 2};  // Two blocks leave a thread 128 registers.
constexpr int kPacketsInFlight = 8;      // For each thread, to keep the memory busy with so few.

// This thread's part of the matrix.
template <class P>
struct Piece {
  int col;
  int begin;
  int valid_end;  // The rows from here on only pad the batch.
  int end;

  __device__ Piece(const Norm& norm, int band_rows)
      : col(blockIdx.x * Bands::kStripCols + threadIdx.x * P::kSize), begin(blockIdx.y * band_rows) {
    end = col < norm.x.pitch ? min(begin + band_rows, static_cast<int>(norm.x.rows)) : begin;
    valid_end = max(min(end, static_cast<int>(norm.valid_rows())), begin);
  }

  __device__ void clear_padding_rows(const Matrix<P>& matrix) const {
    if (!matrix || matrix.accumulates) return;
#pragma unroll 1
    for (int row = valid_end + threadIdx.y; row < end; row += blockDim.y) matrix.write(row, col, P{});
  }
};

// The factors of a thread's columns. One thread works out each column of the strip, and hands it round.
template <class P>
struct Factors {
  Floats<P> of[kFactors];

  __device__ Factors(const Norm& norm, View sums, bool updates_running_statistics) {
    constexpr int kAcross = Bands::kStripCols / P::kSize;
    __shared__ float found[kFactors]
                          [P::kSize * kAcross];  // By place in the packet, so neighbours get neighbouring banks.
    if (const int thread = threadIdx.y * blockDim.x + threadIdx.x; thread < Bands::kStripCols) {
      const auto take = [&](Factor factor, float value) { found[factor][thread] = value; };
      const int c = blockIdx.x * Bands::kStripCols + thread % kAcross * P::kSize + thread / kAcross;
      if (c < norm.x.cols) {
        using T = P::Element;
        find_factors(norm, c, norm.weight.row<T>()[c], norm.bias.row<T>()[c], sums, take);
        if (updates_running_statistics) update_running_statistics(norm, c);
      } else {
        for (auto& of_factor : found) of_factor[thread] = 0;
      }
    }
    __syncthreads();
    for (int factor = 0; factor < kFactors; ++factor) {
      for (int i = 0; i < P::kSize; ++i) of[factor][i] = found[factor][i * kAcross + threadIdx.x];
    }
  }

  __device__ Floats<P> centred(P x) const {
    Floats<P> values = widened(x);
    for (int i = 0; i < P::kSize; ++i) values[i] -= of[kMeanFactor][i];
    return values;
  }

  __device__ Floats<P> scaled(Floats<P> centred) const {
    for (int i = 0; i < P::kSize; ++i) centred[i] = fmaf(centred[i], of[kScaleFactor][i], of[kBiasFactor][i]);
    return centred;
  }
};

// Adds up the sums of a strip's threads and blocks. Returns true in the threads that then have the whole.
template <class Sum>
__device__ bool sum_over_strip(Sum& sum, float* partial_sums, unsigned* counters) {
  sum = sum_along_y(sum);
  if (const int bands = gridDim.y; bands > 1) {
    const auto at = [&](int band, int i) {
      return partial_sums + ((blockIdx.x * bands + band) * Sum::kSize + i) * blockDim.x + threadIdx.x;
    };
    if (threadIdx.y == 0) {
      for (int i = 0; i < Sum::kSize; ++i) *at(blockIdx.y, i) = sum[i];
    }
    if (!arrives_last(counters + blockIdx.x, bands)) return false;
    const auto load = [&](int band) {
      Sum part;
      for (int i = 0; i < Sum::kSize; ++i) part[i] = __ldcg(at(band, i));
      return part;
    };
    sum = {};
    for_own_rows<kLoadsInFlight>(0, bands, load, [&](int, const Sum& part) { sum += part; });
    sum = sum_along_y(sum);
  }
  return threadIdx.y == 0;
}

// The Moments of a packet's columns, which have the same count.
template <class P>
struct PacketMoments : Packet<float, 2 * P::kSize + 1> {
  __device__ Moments column(int i) const { return {this->values[0], this->values[2 * i + 1], this->values[2 * i + 2]}; }

  template <class Column>
  static __device__ PacketMoments made_of(Column column) {
    PacketMoments all;
    for (int i = 0; i < P::kSize; ++i) {
      const Moments one = column(i);
      all[0] = one.count;
      all[2 * i + 1] = one.mean;
      all[2 * i + 2] = one.squares;
    }
    return all;
  }

  __device__ void operator+=(const PacketMoments& other) {
    *this = made_of([&](int i) { return column(i) + other.column(i); });
  }
};

template <class P>
__global__ void __launch_bounds__(kBlockThreads, kNormBands.resident)
    norm_measure_kernel(Norm norm, int band_rows, Matrix<P> x, int rank, Matrix<Floats<P>> moments, float* partial_sums,
                        unsigned* counters) {
  follow_previous_kernel();
  const Piece<P> piece(norm, band_rows);
  const int first = piece.begin + threadIdx.y;
  const Floats<P> shift = first < piece.valid_end ? x.load(first, piece.col) : Floats<P>{};
  Floats<P> sum{};
  Floats<P> squares{};
  float count = 0;
  const auto load = [&](int row) { return x.read(row, piece.col); };
  for_own_rows<kPacketsInFlight>(piece.begin, piece.valid_end, load, [&](int, P packet) {
    const Floats<P> values = widened(packet);
    for (int i = 0; i < P::kSize; ++i) {
      const float shifted = values[i] - shift[i];
      sum[i] += shifted;
      squares[i] += shifted * shifted;
    }
    count += 1;
  });

  auto own = PacketMoments<P>::made_of([&](int i) { return Moments::from_sums(count, shift[i], sum[i], squares[i]); });
  if (!sum_over_strip(own, partial_sums, counters) || piece.col >= x.pitch) return;
#pragma unroll 1
  for (int row = 0; row < moments.rows; ++row) {
    const int kind = row - rank * Norm::kRowsPerRank;
    Floats<P> values;
    for (int i = 0; i < P::kSize; ++i) {
      const Moments one = own.column(i);
      values[i] = kind == Norm::kCount     ? one.count
                  : kind == Norm::kMean    ? one.mean
                  : kind == Norm::kSquares ? one.squares
                                           : 0;
    }
    moments.store(row, piece.col, values);
  }
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, kNormBands.resident)
    norm_forward_kernel(Norm norm, int band_rows, Matrix<P> x, Matrix<P> residual, Matrix<P> y) {
  follow_previous_kernel();
  const Piece<P> piece(norm, band_rows);
  const Factors<P> factors(norm, {}, blockIdx.y == 0);
  struct Loaded {
    P x;
    P residual;
  };
  const auto load = [&](int row) {
    return Loaded{x.read(row, piece.col), residual ? residual.read(row, piece.col) : P{}};
  };
  for_own_rows<kPacketsInFlight>(piece.begin, piece.valid_end, load, [&](int row, const Loaded& loaded) {
    Floats<P> z = factors.scaled(factors.centred(loaded.x));
    if (residual) z += widened(loaded.residual);
    y.write(row, piece.col, narrowed<P>(activate(norm.act, z)));
  });
  piece.clear_padding_rows(y);
}

// What both backward kernels read. Without a residual, finding the gate again saves reading y.
template <class P>
struct Incoming {
  Matrix<P> x;
  Matrix<P> dy;
  Matrix<P> y;
  bool gated;

  Incoming(const Norm& norm, const NormGradients& gradients)
      : x(norm.x),
        dy(gradients.dy),
        y(is_relu(norm.act) && norm.residual ? gradients.y : View{}),
        gated(is_relu(norm.act)) {}

  // Calls use(row, x - mean, dz) for this thread's valid rows.
  template <class Use>
  __device__ void for_rows(const Piece<P>& piece, const Factors<P>& factors, Use use) const {
    struct Loaded {
      P x;
      P dy;
      P y;
    };
    const auto load = [&](int row) {
      return Loaded{x.read(row, piece.col), dy.read(row, piece.col), y ? y.read(row, piece.col) : P{}};
    };
    for_own_rows<kPacketsInFlight / 2>(piece.begin, piece.valid_end, load, [&](int row, const Loaded& loaded) {
      const Floats<P> centred = factors.centred(loaded.x);
      Floats<P> dz = widened(loaded.dy);
      if (gated) {
        const Floats<P> gate = y ? widened(loaded.y) : factors.scaled(centred);
        for (int i = 0; i < P::kSize; ++i) dz[i] = gate[i] <= 0 ? 0 : dz[i];
      }
      use(row, centred, dz);
    });
  }
};

template <class P>
__global__ void __launch_bounds__(kBlockThreads, kNormBands.resident)
    norm_sums_kernel(Norm norm, int band_rows, Incoming<P> incoming, Matrix<Floats<P>> sums, Matrix<Floats<P>> dweight,
                     Matrix<Floats<P>> dbias, float* partial_sums, unsigned* counters) {
  follow_previous_kernel();
  const Piece<P> piece(norm, band_rows);
  const Factors<P> factors(norm, {}, false);
  Packet<float, 2 * P::kSize> own{};
  incoming.for_rows(piece, factors, [&](int, const Floats<P>& centred, const Floats<P>& dz) {
    for (int i = 0; i < P::kSize; ++i) {
      own[2 * i] += dz[i];
      own[2 * i + 1] += dz[i] * centred[i];
    }
  });
  if (!sum_over_strip(own, partial_sums, counters) || piece.col >= sums.pitch) return;

  Floats<P> of_bias;
  Floats<P> of_weight;
  for (int i = 0; i < P::kSize; ++i) {
    of_bias[i] = own[2 * i];
    of_weight[i] = own[2 * i + 1] * factors.of[kInverseFactor][i];
  }
  sums.store(NormGradients::kBias, piece.col, of_bias);
  sums.store(NormGradients::kWeight, piece.col, of_weight);
  if (dbias) dbias.store(0, piece.col, of_bias);
  if (dweight) dweight.store(0, piece.col, of_weight);
}

template <class P>
__global__ void __launch_bounds__(kBlockThreads, kNormBands.resident)
    norm_backward_kernel(Norm norm, int band_rows, Incoming<P> incoming, View sums, Matrix<P> dx, Matrix<P> dresidual) {
  follow_previous_kernel();
  const Piece<P> piece(norm, band_rows);
  const Factors<P> factors(norm, sums, false);
  incoming.for_rows(piece, factors, [&](int row, const Floats<P>& centred, Floats<P> dz) {
    if (dresidual) dresidual.store_whole(row, piece.col, dz);
    for (int i = 0; i < P::kSize; ++i) {
      dz[i] = dz[i] * factors.of[kScaleFactor][i] -
              (centred[i] * factors.of[kSlopeFactor][i] + factors.of[kOffsetFactor][i]);
    }
    if (dx) dx.store_whole(row, piece.col, dz);
  });
  piece.clear_padding_rows(dx);
  piece.clear_padding_rows(dresidual);
}

struct CudaNorm final : OnDevice<NormKernels> {
  using OnDevice::OnDevice;

  template <class P, class Kernel, class... Arguments>
  void launch(const char* name, Kernel kernel, const Norm& norm, const Arguments&... arguments) const {
    const Bands bands(device_, norm.x, kNormBands);
    launch_kernel(device_, name, kernel, bands.grid(), Bands::threads(norm.x, P::kSize), 0, norm, bands.rows,
                  arguments...);
  }

  int64_t workspace_bytes(View x) const override {
    return Bands(device_, x, kNormBands).partial_sums() * int64_t{sizeof(Moments)};
  }

  void measure(const Norm& norm, int rank, void* workspace) override {
    choose_packet({norm.x, norm.moments}, [&]<class P>(P) {
      launch<P>("norm_measure", norm_measure_kernel<P>, norm, norm.x, rank, norm.moments,
                static_cast<float*>(workspace), device_.counters);
    });
  }

  void normalize(const Norm& norm, View y, void* /*workspace*/) override {
    choose_packet({norm.x, norm.residual, y}, [&]<class P>(P) {
      launch<P>("norm_forward", norm_forward_kernel<P>, norm, norm.x, norm.residual, y);
    });
  }

  void sum_gradients(const Norm& norm, const NormGradients& gradients, void* workspace) override {
    choose_packet({norm.x, gradients.y, gradients.dy, gradients.sums, gradients.dweight.view, gradients.dbias.view},
                  [&]<class P>(P) {
                    launch<P>("norm_sums", norm_sums_kernel<P>, norm, Incoming<P>(norm, gradients), gradients.sums,
                              gradients.dweight, gradients.dbias, static_cast<float*>(workspace), device_.counters);
                  });
  }

  void pass_gradients(const Norm& norm, const NormGradients& gradients, void* /*workspace*/) override {
    choose_packet({norm.x, gradients.y, gradients.dy, gradients.dx.view, gradients.dresidual.view}, [&]<class P>(P) {
      launch<P>("norm_backward", norm_backward_kernel<P>, norm, Incoming<P>(norm, gradients), gradients.sums,
                gradients.dx, gradients.dresidual);
    });
  }
};

}  // namespace

std::unique_ptr<NormKernels> norm_kernels(const Device& device) { return std::make_unique<CudaNorm>(device); }

}  // namespace ringlet::cuda
