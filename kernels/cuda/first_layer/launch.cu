// Which layers the kernels of kernels.cuh take, and how they are launched.
#include <optional>

#include "kernels/cuda/first_layer/kernels.cuh"
#include "kernels/cuda/first_layer/launch.h"

namespace ringlet::cuda::first_layer {
namespace {

// The two kernels for up to `filters` filters.
struct Kernels {
  int filters;
  int gradient_cols;
  int64_t gradient_memory;
  void (*forward)(Bands, const Bf16*, Weights, Epilogue);
  void (*gradient)(Bands, const Bf16*, Gradients, GemmGrid, Epilogue);

  int64_t forward_bytes(const Bands& bands) const {
    return kWarps * sizeof(ForwardMemory) + bands.bytes() + sizeof(Bf16) * filters * weight_pitch(bands.taps());
  }

  int64_t gradient_bytes(const Bands& bands) const { return gradient_memory + bands.bytes(); }
};

template <int kFilters>
Kernels kernels_of() {
  using Tile = GradientTile<kFilters>;
  return {kFilters, Tile::kCols, sizeof(typename Tile::Memory), first_layer_forward_kernel<kFilters>,
          first_layer_gradient_kernel<kFilters>};
}

Kernels kernels_for(const Conv& conv) {
  return conv.filters <= kFewFilters ? kernels_of<kFewFilters>() : kernels_of<kMostFilters>();
}

// The longest band that fits, if the layer is one for these kernels. Neighbouring bands fetch some of the same lines.
std::optional<int> band_length(const Device& device, const Conv& conv) {
  if (device.storage() != DType::bf16 || pitch_of(conv.in.c) >= kVector) return {};
  if (pitch_of(conv.filters) < kVector || conv.filters > kMostFilters) return {};
  const Images bordered{conv.in.n, conv.in.h + 2 * conv.window.pad.h, conv.in.w + 2 * conv.window.pad.w, conv.in.c};
  if (bordered.pixels() * bordered.c > kMaxElements / 2) return {};  // Leaves room for a step past the last band.

  // A block may have 163 KiB on sm_80 and more on sm_90, but only 99 KiB on some GPUs between and after them.
  const int64_t room = (device.capability == 80 || device.capability == 90 ? 163 : 99) * 1024;
  const Kernels kernels = kernels_for(conv);
  for (const int length : {kThreads, kThreads / 2}) {
    if (kernels.forward_bytes(Bands(conv, fuses_pool(device, conv), length)) <= room &&
        kernels.gradient_bytes(Bands(conv, false, length)) <= room) {
      return length;
    }
  }
  return {};
}

Bands bands_for(const Device& device, const Conv& conv, bool pooled) {
  return {conv, pooled, band_length(device, conv).value_or(0)};
}

GemmSize gradient_size(const Conv& conv, const Bands& bands) { return {conv.filters, bands.taps(), bands.pixels()}; }

// As many splits as can all run at once.
GemmPlan gradient_plan(const Device& device, const Kernels& kernels, const Bands& bands) {
  const int64_t tiles = ceil_div(bands.taps(), kernels.gradient_cols);
  const int64_t room = std::max<int64_t>(std::min(device.multiprocessors * kResident, kCounters) / tiles, 1);
  const int64_t depth = round_up(ceil_div(bands.pixels(), room), bands.length());
  return {
      0, {kernels.filters, kernels.gradient_cols, bands.length(), kResident}, ceil_div(bands.pixels(), depth), depth};
}

template <class... Arguments>
void launch(const Device& device, const char* name, void (*kernel)(Bands, const Bf16*, Arguments...), dim3 blocks,
            int shared_bytes, const Bands& bands, View x, const Arguments&... arguments) {
  require_indexable(x, DType::bf16);
  launch_kernel(device, name, kernel, blocks, kThreads, shared_bytes, bands, x.row<Bf16>(), arguments...);
}

}  // namespace

bool takes(const Device& device, const Conv& conv, View x, View dz) {
  const auto aligned = [](View view) { return reinterpret_cast<uintptr_t>(view.data) % kWidestAccess == 0; };
  return band_length(device, conv) && aligned(x) && aligned(dz);
}

int64_t conv_pass_bytes(const Device& device, const Conv& conv) {
  if (!band_length(device, conv)) return 0;
  const Bands bands = bands_for(device, conv, false);
  return parts_bytes(gradient_size(conv, bands), gradient_plan(device, kernels_for(conv), bands));
}

void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View out, View winners) {
  require_indexable(w, DType::bf16);
  const Kernels kernels = kernels_for(conv);
  const Bands bands = bands_for(device, conv, static_cast<bool>(winners));
  const Weights weights{w.row<Bf16>(), static_cast<int>(w.stored()), Divisor(bands.taps())};
  Epilogue epilogue(overwrite(out), bias, conv.act);
  if (winners) epilogue.pool_rows(winners);
  const int blocks = std::min<int>(ceil_div(bands.pixels(), bands.length()), device.multiprocessors * kResident);
  launch(device, "first_layer_forward", kernels.forward, blocks, kernels.forward_bytes(bands), bands, x, weights,
         epilogue);
}

void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace) {
  require_indexable(dz, DType::bf16);
  const Kernels kernels = kernels_for(conv);
  const Bands bands = bands_for(device, conv, false);
  const Epilogue epilogue = Epilogue(dw).join_rows(conv.window.size.area());
  const GemmGrid grid(device, gradient_size(conv, bands), epilogue.width(), gradient_plan(device, kernels, bands),
                      workspace);
  launch(device, "first_layer_gradient", kernels.gradient, grid.blocks(), kernels.gradient_bytes(bands), bands, x,
         Gradients{Dense(dz)}, grid, epilogue);
}

}  // namespace ringlet::cuda::first_layer
