// The forward pass and the data gradient of a narrow layer, which are both out = filters * source. The filters are the
// tensor cores' rows and the pixels their columns. A warp has all the filters for four lines of a tile, so each step of
// its sum is one look-up of an offset, at most eight ldmatrix and up to 32 mma. Bound by the reads of shared memory.
#include "kernels/cuda/early_start.cuh"
#include "kernels/cuda/halo/filters.cuh"
#include "kernels/cuda/halo/launch.h"
#include "kernels/cuda/halo/output.cuh"
#include "kernels/cuda/halo/passes.h"

namespace ringlet::cuda::halo {
namespace {

constexpr int kWarpLines = kTileHeightStep;
constexpr int kThreads = kTallestTile / kWarpLines * kWarpSize;

// Blocks that a multiprocessor has the registers for.
constexpr int most_resident(int64_t filters) { return for_filters(filters, 4, 3, 2); }

// A warp's lines are four patches of 2 x 8 pixels: one ldmatrix each, and a square for each lane.
template <int kFilters>
class WarpSums {
 public:
  static constexpr int kPairs = kFilters / kFragment;

  __device__ explicit WarpSums(const LaneOutput<kPairs>& output) {
    for (auto& square : squares_) output.start(square);
  }

  // Each step is read from shared memory while the one before is multiplied.
  __device__ void multiply(const Halo& halo, const Vector* tile, const Term<kFilters>* terms, const int* offsets) {
    const unsigned lane = threadIdx.x % kWarpSize;
    const Vector* const filters = &terms[lane / 16].rows[lane % 16];
    const Vector* const pixels = tile + ((top() + lane / 16) * halo.line_step() + lane % 8);
    const auto read = [&](int term) {
      Factors factors;
      const Vector* const under_tap = pixels + offsets[term + lane / 8 % 2];
      for (int i = 0; i < kPairs; ++i) {
        factors.filters[i] = ptx::load_matrices(filters + (term * (kFilters + 1) + i * kFragment));
      }
      for (int i = 0; i < kPatches; ++i) {
        factors.pixels[i] = ptx::load_matrices(under_tap + i / 2 * 2 * halo.line_step() + i % 2 * kVector);
      }
      return factors;
    };

    Factors next = read(0);
#pragma unroll 2
    for (int term = 2; term < halo.terms(); term += 2) {
      const Factors factors = next;
      next = read(term);
      multiply_add(factors);
    }
    multiply_add(next);
  }

  // Calls store(square, its first pixel) for this lane's squares.
  template <class Store>
  __device__ void for_each_square(Pixel corner, Store store) const {
    const int y = corner.y + top();
    const int x = corner.x + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < kPatches; ++i) store(squares_[i], {corner.image, y + i / 2 * 2, x + i % 2 * kVector});
  }

  __device__ static int top() { return threadIdx.x / kWarpSize * kWarpLines; }

 private:
  static constexpr int kPatches = 4;

  struct Factors {
    ptx::Fragment filters[kPairs];
    ptx::Fragment pixels[kPatches];
  };

  __device__ void multiply_add(const Factors& factors) {
#pragma unroll
    for (int i = 0; i < kPatches; ++i) {
#pragma unroll
      for (int j = 0; j < kPairs; ++j) {
        ptx::multiply_add<Bf16>(squares_[i][0][j], factors.filters[j], factors.pixels[i][0], factors.pixels[i][1]);
        ptx::multiply_add<Bf16>(squares_[i][1][j], factors.filters[j], factors.pixels[i][2], factors.pixels[i][3]);
      }
    }
  }

  Square<kPairs> squares_[kPatches];
};

// Shared memory holds the source, then the weights, then the offset of each of their terms.
template <int kFilters, class Source, class Weights>
__global__ void __launch_bounds__(kThreads, most_resident(kFilters))
    halo_convolve_kernel(Tiling tiling, Source source, Weights weights, Output out) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();  // bf16 is refused on older GPUs, but the kernel must exist for every architecture.
#else
  using Sums = WarpSums<kFilters>;
  extern __shared__ Vector memory[];
  const Halo& halo = source.halo;
  auto* const terms = reinterpret_cast<Term<kFilters>*>(memory + source.size());
  int* const offsets = reinterpret_cast<int*>(terms + padded_terms(halo));
  for (int i = threadIdx.x; i < padded_terms(halo); i += kThreads) offsets[i] = halo.offset(i);

  follow_previous_kernel();
  source.fetch(memory, 0, tiling.corner(blockIdx.x));
  weights.template load<kThreads>(halo, terms);
  const LaneOutput<Sums::kPairs> output(out);

  for (int tile = blockIdx.x, turn = 0; tile < tiling.count(); tile += gridDim.x, turn ^= 1) {
    const Pixel corner = tiling.corner(tile);
    wait_for_tile();
    const Vector* const opened = source.open(memory, turn, corner);
    __syncthreads();
    if (const int next = tile + gridDim.x; next < tiling.count()) source.fetch(memory, turn ^ 1, tiling.corner(next));
    if (Sums::top() >= tiling.lines(corner)) continue;

    Sums sums(output);
    sums.multiply(halo, opened, terms, offsets);
    if (out.winners != nullptr) {
      sums.for_each_square(corner, [&](const auto& square, Pixel at) { output.store_maximum(square, at); });
    } else {
      sums.for_each_square(corner, [&](const auto& square, Pixel at) { output.store(square, at); });
    }
  }
#endif
}

template <class Source>
int64_t shared_bytes(const Source& source, int64_t filters) {
  const int64_t term = for_filters(filters, sizeof(Term<16>), sizeof(Term<32>), sizeof(Term<64>)) + sizeof(int);
  return source.size() * int64_t{sizeof(Vector)} + padded_terms(source.halo) * term;
}

// `source_for` makes the source for a height of tile.
template <class SourceFor>
int tile_height(const Device& device, SourceFor source_for, int64_t filters) {
  return tallest_tile(device, [&](int height) { return shared_bytes(source_for(height), filters); });
}

// `pixels` are those that are computed, before any pool.
template <class SourceFor, class Weights>
void launch(const Device& device, const char* name, const Images& pixels, SourceFor source_for, const Weights& weights,
            const Output& out) {
  const int height = tile_height(device, source_for, pixels.c);
  const Tiling tiling(pixels, height);
  using Source = decltype(source_for(height));
  const Source source = source_for(height);
  const int64_t bytes = shared_bytes(source, pixels.c);
  const int room = device.multiprocessors * resident_blocks(device, bytes, most_resident(pixels.c));
  const auto kernel = for_filters(pixels.c, halo_convolve_kernel<16, Source, Weights>,
                                  halo_convolve_kernel<32, Source, Weights>, halo_convolve_kernel<64, Source, Weights>);
  launch_kernel(device, name, kernel, std::min(tiling.count(), room), kThreads, bytes, tiling, source, weights, out);
}

// dx is the convolution of dz with the flipped filters, whose border is what the forward pass's leaves over.
Window window_over_dz(const Conv& conv) {
  const auto [size, stride, pad] = conv.window;
  return {size, 1, {size.h - 1 - pad.h, size.w - 1 - pad.w}};
}

}  // namespace

bool fits_forward(const Device& device, const Conv& conv) {
  return with_input(conv, {}, [&](auto source_for) { return tile_height(device, source_for, conv.filters) > 0; });
}

bool fits_data_gradient(const Device& device, const Conv& conv) {
  return with_gradient(conv, window_over_dz(conv), {},
                       [&](auto source_for) { return tile_height(device, source_for, conv.in.c) > 0; });
}

void conv_forward(const Device& device, const Conv& conv, const ConvViews& views, View winners) {
  const Output output(conv.out(), overwrite(views.y), views.bias, conv.act, winners);
  with_input(conv, views.x, [&](auto source_for) {
    using Weights = std::conditional_t<std::is_same_v<decltype(source_for(0)), Lines>, LineFilters, Filters>;
    launch(device, "conv_forward", pixels_in_use(conv), source_for, Weights(conv, views.w), output);
  });
}

void data_gradient(const Device& device, const Conv& conv, const OutputGradient& from, View w, Slot dx) {
  with_gradient(conv, window_over_dz(conv), from, [&](auto source_for) {
    launch(device, "conv_data_gradient", conv.in, source_for, FlippedFilters(conv, w), Output(conv.in, dx));
  });
}

}  // namespace ringlet::cuda::halo
