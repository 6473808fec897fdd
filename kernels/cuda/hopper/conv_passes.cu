// The three products of ../conv/passes.cu, with TMA gathering the patches.
#include <algorithm>

#include "kernels/cuda/hopper/epilogues.cuh"
#include "kernels/cuda/hopper/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda::hopper {
namespace {

// Rows of z, or of the weights, are whole multiples of 16 bytes from five channels on.
bool has_aligned_rows(int64_t channels) { return fits_tma({.type = DType::bf16, .pitch = pitch_of(channels)}); }

// With half a box of channels or less, half of all products or more would be of zeros. The mma tier packs taps densely.
bool takes_patches(const Device& device, const Images& images, const Window& window, const Images& positions) {
  return device.options.tier == Tier::wgmma && images.c > kBox / 2 && fits_im2col(images, window, positions);
}

bool is_strided(const Conv& conv) { return conv.window.stride.area() > 1; }

}  // namespace

Boxes forward_size(const Conv& conv) {
  return {boxes_for(conv.unpooled().pixels()), boxes_for(conv.filters), conv.window.size.area() * boxes_for(conv.in.c)};
}

Boxes data_gradient_size(const Conv& conv, const Phase& phase) {
  return {boxes_for(phase.pixels.pixels()), boxes_for(conv.in.c), phase.window.size.area() * boxes_for(conv.filters)};
}

Boxes weight_gradient_size(const Conv& conv) {
  return {boxes_for(conv.filters), conv.window.size.area() * boxes_for(conv.in.c), boxes_for(conv.unpooled().pixels())};
}

bool takes_forward(const Device& device, const Conv& conv) {
  return has_aligned_rows(conv.filters) && takes_patches(device, conv.in, conv.window, conv.unpooled());
}

bool takes_data_gradient(const Device& device, const Conv& conv) {
  return has_aligned_rows(conv.in.c) && std::ranges::all_of(phases_of(conv), [&](const Phase& phase) {
           return phase.window.size.area() > 0 && takes_patches(device, conv.unpooled(), phase.window, phase.pixels);
         });
}

bool takes_weight_gradient(const Device& device, const Conv& conv) { return takes_forward(device, conv); }

int64_t conv_pass_bytes(const Device& device, const Conv& conv) {
  int64_t bytes = 0;
  if (takes_forward(device, conv)) bytes = gemm_bytes(PixelTiles{}, device, forward_size(conv));
  if (takes_weight_gradient(device, conv)) {
    bytes = std::max(bytes, gemm_bytes(FilterTiles{}, device, weight_gradient_size(conv)));
  }
  if (takes_data_gradient(device, conv)) {
    for (const Phase& phase : phases_of(conv)) {
      const Boxes size = data_gradient_size(conv, phase);
      bytes = std::max(
          bytes, is_strided(conv) ? gemm_bytes(PhaseTiles{}, device, size) : gemm_bytes(PixelTiles{}, device, size));
    }
  }
  return bytes;
}

void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View z, void* workspace) {
  const Operand<Patches, Sum::along_rows> patches{{x, conv.in, conv.window, conv.unpooled()}};
  const Operand<Dense, Sum::along_rows> filters{Dense(w, conv.window.size.area())};
  const LayerOutput output(z, bias, conv.act);
  gemm(PixelTiles{}, device, "conv_forward", forward_size(conv), patches, filters, output, workspace);
}

void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace) {
  constexpr const char* kName = "conv_data_gradient";
  for (const Phase& phase : phases_of(conv)) {
    const Operand<Patches, Sum::along_rows> patches{{dz, conv.unpooled(), phase.window, phase.pixels}};
    const Operand<FlippedFilters, Sum::down_columns> filters{{w, conv, phase.window.size, phase.last_tap}};
    const Boxes size = data_gradient_size(conv, phase);
    if (is_strided(conv)) {
      const ScatteredRows output(Epilogue(dx).spread_rows(phase.pixels, conv.in, phase.first, conv.window.stride));
      gemm(PhaseTiles{}, device, kName, size, patches, filters, output, workspace);
    } else {
      gemm(PixelTiles{}, device, kName, size, patches, filters, Gradient<__nv_bfloat16>(dx), workspace);
    }
  }
}

void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace) {
  const Operand<Dense, Sum::down_columns> gradients{Dense(dz)};
  const Operand<Patches, Sum::down_columns> patches{{x, conv.in, conv.window, conv.unpooled()}};
  const Gradient<float> output(dw, conv.window.size.area());
  gemm(FilterTiles{}, device, "conv_weight_gradient", weight_gradient_size(conv), gradients, patches, output,
       workspace);
}

}  // namespace ringlet::cuda::hopper
