// The forward pass and the data gradient of a narrow layer, which are both out = filters * source. The filters are the
// tensor cores' rows and the pixels their columns. A warp has all the filters for four lines of a tile, so each step of
// its sum is one look-up of an offset, at most eight ldmatrix and up to 32 mma. Bound by the reads of shared memory.
#include "kernels/cuda/common/early_start.cuh"
#include "kernels/cuda/conv/halo/filters.cuh"
#include "kernels/cuda/conv/halo/launch.h"
#include "kernels/cuda/conv/halo/output.cuh"
#include "kernels/cuda/conv/halo/passes.h"

namespace ringlet::cuda::halo {
namespace {

constexpr int kThreads = kTallestTile / kWarpLines * kWarpSize;

// Blocks that a multiprocessor has the registers for.
constexpr int most_resident(int64_t filters) { return for_filters(filters, 4, 3, 2); }

// A warp's factors, a step of two terms at a time. A patch of pixels is one ldmatrix.
template <int kFilters>
class Factors {
 public:
  static constexpr int kPairs = kFilters / kFragment;

  struct Step {
    ptx::Fragment filters[kPairs];
    ptx::Fragment pixels[kPatches];
  };

  // `pixels` is the corner of the warp's first window.
  __device__ Factors(const Halo& halo, const Vector* pixels, const Term<kFilters>* terms, const int* offsets)
      : patch_step_(2 * halo.line_step()) {
    const unsigned lane = threadIdx.x % kWarpSize;
    filters_ = &terms[lane / 16].rows[lane % 16];
    pixels_ = pixels + (lane / 16 * halo.line_step() + lane % 8);
    offset_ = offsets + lane / 8 % 2;
  }

  __device__ Step next() {
    Step step;
    const Vector* const under_tap = pixels_ + *offset_;
    for (int i = 0; i < kPairs; ++i) step.filters[i] = ptx::load_matrices(filters_ + i * kFragment);
    for (int i = 0; i < kPatches; ++i) {
      step.pixels[i] = ptx::load_matrices(under_tap + i / kPatchesAcross * patch_step_ + i % kPatchesAcross * kVector);
    }
    constexpr int kVectorsPerTerm = sizeof(Term<kFilters>) / sizeof(Vector);
    filters_ += 2 * kVectorsPerTerm;
    offset_ += 2;
    return step;
  }

 private:
  const Vector* filters_;
  const Vector* pixels_;
  const int* offset_;
  int patch_step_;
};

template <int kPairs, class Step>
__device__ void multiply_add(Square<kPairs> (&sums)[kPatches], const Step& step) {
#pragma unroll
  for (int i = 0; i < kPatches; ++i) {
#pragma unroll
    for (int j = 0; j < kPairs; ++j) {
      ptx::multiply_add<Bf16>(sums[i][0][j], step.filters[j], step.pixels[i][0], step.pixels[i][1]);
      ptx::multiply_add<Bf16>(sums[i][1][j], step.filters[j], step.pixels[i][2], step.pixels[i][3]);
    }
  }
}

// Each step is read from shared memory while the one before is multiplied.
template <int kPairs, class Factors>
__device__ void multiply(Square<kPairs> (&sums)[kPatches], Factors factors, int steps) {
  auto even = factors.next();
#pragma unroll 1
  for (; steps > 2; steps -= 2) {
    const auto odd = factors.next();
    multiply_add(sums, even);
    even = factors.next();
    multiply_add(sums, odd);
  }
  multiply_add(sums, even);
  if (steps == 2) multiply_add(sums, factors.next());
}

// Shared memory holds the source, then the weights, then the offset of each of their terms.
template <int kFilters, class Source, class Weights>
__global__ void __launch_bounds__(kThreads, most_resident(kFilters))
    halo_convolve_kernel(Tiling tiling, Source source, Weights weights, Output out) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();  // bf16 is refused on older GPUs, but the kernel must exist for every architecture.
#else
  constexpr int kPairs = kFilters / kFragment;
  extern __shared__ Vector memory[];
  const Halo& halo = source.halo;
  auto* const terms = reinterpret_cast<Term<kFilters>*>(memory + source.size());
  int* const offsets = reinterpret_cast<int*>(terms + padded_terms(halo));
  for (int i = threadIdx.x; i < padded_terms(halo); i += kThreads) offsets[i] = halo.offset(i);

  follow_previous_kernel();
  source.fetch(memory, 0, tiling.corner(blockIdx.x));
  weights.template load<kThreads>(halo, terms);
  const LaneOutput<kPairs> output(out);
  const int top = uniform_warp() * kWarpLines;

  for (int tile = blockIdx.x, turn = 0; tile < tiling.count(); tile += gridDim.x, turn ^= 1) {
    const Pixel corner = tiling.corner(tile);
    wait_for_tile();
    const Vector* const opened = source.open(memory, turn, corner);
    __syncthreads();
    if (const int next = tile + gridDim.x; next < tiling.count()) source.fetch(memory, turn ^ 1, tiling.corner(next));
    if (top >= tiling.lines(corner)) continue;

    Square<kPairs> sums[kPatches];
    for (auto& square : sums) {
      for (int i = 0; i < kPairs; ++i) square[0][i] = square[1][i] = output.bias(i);
    }
    multiply(sums, Factors<kFilters>(halo, opened + top * halo.line_step(), terms, offsets), padded_terms(halo) / 2);
    output.store(sums, {corner.image, corner.y + top, corner.x});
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
  const int room = device.multiprocessors * device.shared.resident_blocks(bytes, most_resident(pixels.c));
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
