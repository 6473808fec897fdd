// dw[filter, term] = sum over pixels of dz[pixel, filter] x[pixel + offset of the term], and dbias as if x were ones.
// A step of the sum is one line of a tile. A warp has all the filters for a few terms, which keep their offsets
// throughout. A team of warps has as many terms as it can, and the teams of a block share out the lines.
//
// Every block leaves its own part of the sum. One block would take longer to add those up than the product takes, so a
// second, small kernel does it on all multiprocessors. Bound by the reads of shared memory.
#include "kernels/cuda/common/early_start.cuh"
#include "kernels/cuda/conv/halo/passes.h"
#include "kernels/cuda/conv/halo/sources.cuh"

namespace ringlet::cuda::halo {

constexpr int kWarps = 6;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kWarpTerms = 6;               // A window of 3 x 3 then fills whole teams, from 16 channels on.
constexpr int kFragments = kWarpTerms + 1;  // Of a warp, for each 16 filters. The last is the bias's.

// Blocks that a multiprocessor has the registers for.
constexpr int most_resident(int64_t filters) { return for_filters(filters, 4, 3, 2); }

// One warp's sums for 16 filters, as they lie in its registers.
struct Part {
  Quad fragments[kFragments][kWarpSize];

  __device__ void write(const Quad (&sums)[kFragments]) {
    for (int i = 0; i < kFragments; ++i) fragments[i][threadIdx.x % kWarpSize] = sums[i];
  }

  __device__ void add_to(Quad (&sums)[kFragments]) const {
    for (int i = 0; i < kFragments; ++i) sums[i] += Quad(fragments[i][threadIdx.x % kWarpSize]);
  }
};

namespace {

// blockIdx.x counts splits of the tiles, and blockIdx.y teams' worth of terms. Parts are [split][filters / 16][warp of
// terms].
template <int kFilters, class Input, class Gradient>
__global__ void __launch_bounds__(kThreads, most_resident(kFilters))
    halo_weight_gradient_kernel(Tiling tiling, Input x, Gradient dz, Divisor team_warps, Part* parts) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  __trap();  // bf16 is refused on older GPUs, but the kernel must exist for every architecture.
#else
  constexpr int kDown = kFilters / kFragment;
  constexpr uint32_t kOnes = 0x3F803F80;
  extern __shared__ Vector memory[];
  Vector* const dz_memory = memory + x.size();
  const unsigned lane = threadIdx.x % kWarpSize;
  const int warp = uniform_warp();
  const auto [team, member] = team_warps.divide(warp);
  const int teams = kWarps / team_warps.value();
  const int first_term = (blockIdx.y * team_warps.value() + member) * kWarpTerms;

  // Where this lane's rows are in a tile's first line. Those past the last filter or term repeat it, and are dropped.
  unsigned filter_rows[kDown];
  unsigned term_rows[kWarpTerms / 2];
  for (int i = 0; i < kDown; ++i) filter_rows[i] = dz.halo.offset(2 * i + lane / 8 % 2) + lane / 16 * 8 + lane % 8;
  for (int j = 0; j < kWarpTerms / 2; ++j) term_rows[j] = x.halo.offset(first_term + 2 * j + lane / 16) + lane % 16;

  const auto fetch = [&](int tile, int turn) {
    const Pixel corner = tiling.corner(tile);
    x.fetch(memory, turn, corner);
    dz.fetch(dz_memory, turn, corner);
  };
  follow_previous_kernel();
  fetch(blockIdx.x, 0);

  Quad sums[kDown][kFragments] = {};
  for (int tile = blockIdx.x, turn = 0; tile < tiling.count(); tile += gridDim.x, turn ^= 1) {
    const Pixel corner = tiling.corner(tile);
    wait_for_tile();
    const Vector* const inputs = x.open(memory, turn, corner);
    const Vector* const gradients = dz.open(dz_memory, turn, corner);
    __syncthreads();
    if (const int next = tile + gridDim.x; next < tiling.count()) fetch(next, turn ^ 1);

    const int lines = first_term < x.halo.terms() ? tiling.lines(corner) : 0;
#pragma unroll 1
    for (int line = team; line < lines; line += teams) {
      ptx::Fragment a[kDown];
      ptx::Fragment b[kWarpTerms / 2];
      for (int i = 0; i < kDown; ++i)
        a[i] = ptx::load_matrices_transposed(gradients + filter_rows[i] + line * kTileWidth);
      for (int j = 0; j < kWarpTerms / 2; ++j) {
        b[j] = ptx::load_matrices_transposed(inputs + term_rows[j] + line * x.halo.line_step());
      }
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        ptx::multiply_add<Bf16>(sums[i][kWarpTerms], a[i], kOnes, kOnes);
#pragma unroll
        for (int j = 0; j < kWarpTerms; ++j) {
          ptx::multiply_add<Bf16>(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
        }
      }
    }
  }

  // The other teams hand their sums to the first, in the memory where the tiles were.
  Part* const handed = reinterpret_cast<Part*>(memory);
#pragma unroll
  for (int i = 0; i < kDown; ++i) {
    __syncthreads();
    if (team > 0) handed[warp].write(sums[i]);
    __syncthreads();
    if (team > 0) continue;
#pragma unroll 1
    for (int other = warp + team_warps.value(); other < kWarps; other += team_warps.value())
      handed[other].add_to(sums[i]);
    parts[(blockIdx.x * kDown + i) * gridDim.y * team_warps.value() + first_term / kWarpTerms].write(sums[i]);
  }
#endif
}

// dw or dbias. A filter is `runs` runs of `length` elements, each of which began at a new term.
class Totals {
 public:
  Totals(Slot slot, int64_t filters, int64_t stored_filters, int64_t runs, int64_t length, int64_t real_length)
      : data_(slot.wanted() ? slot.view.row() : nullptr),
        accumulates_(slot.accumulates()),
        filters_(filters),
        stored_filters_(slot.wanted() ? stored_filters : 0),
        runs_(runs),
        length_(length),
        real_length_(real_length),
        padded_length_(round_up(length, kVector)) {
    if (slot.wanted()) require_indexable(slot.view, DType::f32);
  }

  __device__ void store(int filter, int column, float sum) const {
    const auto [run, element] = padded_length_.divide(column);
    if (filter >= stored_filters_ || run >= runs_ || element >= length_) return;
    float& to = data_[(filter * runs_ + run) * length_ + element];
    to = filter < filters_ && element < real_length_ ? sum + (accumulates_ ? to : 0) : 0;
  }

 private:
  float* data_;
  bool accumulates_;
  int filters_;
  int stored_filters_;  // The rest is padding, as are the elements after real_length_.
  int runs_;
  int length_;
  int real_length_;
  Divisor padded_length_;
};

constexpr int kSumWarps = 8;

// The sum of `count` quads, `apart` from each other, in order.
__device__ Quad sum_of(const Quad* quads, int count, int apart) {
  Quad sum{};
#pragma unroll 8
  for (int i = 0; i < count; ++i) sum += Quad(quads[i * apart]);
  return sum;
}

// A block for each fragment of a split. Its warps share out the splits.
__global__ void __launch_bounds__(kSumWarps* kWarpSize)
    halo_sum_parts_kernel(const Part* parts, int splits, Totals dw, Totals dbias) {
  __shared__ Quad shares[kSumWarps][kWarpSize];
  follow_previous_kernel();
  const int fragment = blockIdx.x;
  const bool is_bias = fragment == kWarpTerms;
  if (is_bias && blockIdx.y > 0) return;  // Every warp of terms has the same.

  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const int split_parts = gridDim.y * gridDim.z;
  const Part& first = parts[warp * split_parts + blockIdx.z * gridDim.y + blockIdx.y];
  shares[warp][lane] = sum_of(&first.fragments[fragment][lane], (splits - warp + kSumWarps - 1) / kSumWarps,
                              kSumWarps * split_parts * kFragments * kWarpSize);
  __syncthreads();
  if (warp > 0) return;

  const Quad sum = sum_of(&shares[0][lane], kSumWarps, kWarpSize);
  const int first_column = is_bias ? 0 : (blockIdx.y * kWarpTerms + fragment) * kVector;
  const Totals totals = is_bias ? dbias : dw;
  for (int i = 0; i < kQuad; ++i) {
    totals.store(blockIdx.z * kFragment + i / 2 * 8 + lane / 4, first_column + lane % 4 * 2 + i % 2, sum[i]);
  }
}

// How a layer's sum is shared out.
struct Plan {
  int height = 0;  // Of a tile, or 0 if none fits.
  int64_t shared_bytes = 0;
  int team_warps = 0;
  int teams_across = 0;
  int down = 0;  // Fragments of filters.
  int splits = 0;

  template <class InputFor, class GradientFor>
  Plan(const Device& device, const Conv& conv, InputFor input_for, GradientFor gradient_for) {
    const auto bytes = [&](int tile_height) {
      const int64_t vectors = input_for(tile_height).size() + gradient_for(tile_height).size();
      return std::max<int64_t>(vectors * sizeof(Vector), kWarps * sizeof(Part));
    };
    height = tallest_tile(device, bytes);
    if (height == 0) return;
    shared_bytes = bytes(height);
    const int64_t warps = ceil_div(input_for(height).halo.terms(), kWarpTerms);
    team_warps = warps <= kWarps / 2 ? warps : kWarps;
    teams_across = ceil_div(warps, team_warps);
    down = padded_filters(conv.filters) / kFragment;

    // Further blocks on a multiprocessor hide each other's waits, but are only worth their parts with enough to do.
    constexpr int kLeastTiles = 4;
    const int tiles = Tiling(pixels_in_use(conv), height).count();
    const int resident = std::clamp(tiles / kLeastTiles * teams_across / device.multiprocessors, 1,
                                    device.shared.resident_blocks(shared_bytes, most_resident(conv.filters)));
    splits = std::clamp(device.multiprocessors * resident / teams_across, 1, tiles);
  }

  int warps_across() const { return teams_across * team_warps; }
};

// Calls use(input_for, gradient_for).
template <class Use>
auto with_sources(const Conv& conv, View x, const OutputGradient& from, Use use) {
  return with_input(conv, x, [&](auto input_for) {
    return with_gradient(conv, {1}, from, [&](auto gradient_for) { return use(input_for, gradient_for); });
  });
}

Plan plan_for(const Device& device, const Conv& conv) {
  return with_sources(conv, {}, {}, [&](auto... sources_for) { return Plan(device, conv, sources_for...); });
}

template <class Input, class Gradient>
void launch(const Device& device, const Conv& conv, const Plan& plan, const Input& x, const Gradient& dz, Part* parts) {
  const auto kernel =
      for_filters(conv.filters, halo_weight_gradient_kernel<16, Input, Gradient>,
                  halo_weight_gradient_kernel<32, Input, Gradient>, halo_weight_gradient_kernel<64, Input, Gradient>);
  launch_kernel(device, "conv_weight_gradient", kernel, dim3(plan.splits, plan.teams_across), kThreads,
                plan.shared_bytes, Tiling(pixels_in_use(conv), plan.height), x, dz, Divisor(plan.team_warps), parts);
}

}  // namespace

bool fits_weight_gradient(const Device& device, const Conv& conv) { return plan_for(device, conv).height > 0; }

int64_t weight_gradient_bytes(const Device& device, const Conv& conv) {
  const Plan plan = plan_for(device, conv);
  return int64_t{plan.splits} * plan.down * plan.warps_across() * sizeof(Part);
}

void weight_gradient(const Device& device, const Conv& conv, const OutputGradient& from, View x, Slot dw, Slot dbias,
                     void* workspace) {
  const Plan plan = plan_for(device, conv);
  auto* const parts = static_cast<Part*>(workspace);
  with_sources(conv, x, from,
               [&](auto... sources_for) { launch(device, conv, plan, sources_for(plan.height)..., parts); });

  const auto [filters, lines, taps, channels] = conv.weights();
  const Totals weights = is_first_layer(conv)
                             ? Totals(dw, filters, filters, lines, taps * channels, taps * channels)
                             : Totals(dw, filters, filters, lines * taps, pitch_of(channels), channels);
  launch_kernel(device, "conv_weight_gradient", halo_sum_parts_kernel, dim3(kFragments, plan.warps_across(), plan.down),
                kSumWarps * kWarpSize, 0, parts, plan.splits, weights,
                Totals(dbias, filters, pitch_of(filters), 1, 1, 1));
}

}  // namespace ringlet::cuda::halo
