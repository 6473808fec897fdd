// The three products of ../conv_passes.cu, with TMA gathering the patches.
#include <algorithm>

#include "kernels/cuda/conv_phases.h"
#include "kernels/cuda/hopper/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda::hopper {
namespace {

using PixelGemm = Gemm<1, 2, 3, 4>;  // As wide as the layer.
using FilterGemm = Gemm<2, 4>;

Boxes forward_size(const Conv& conv) {
  return {boxes_for(conv.unpooled().pixels()), boxes_for(conv.filters), conv.window.size.area() * boxes_for(conv.in.c)};
}

Boxes data_gradient_size(const Conv& conv, const Phase& phase) {
  return {boxes_for(phase.pixels.pixels()), boxes_for(conv.in.c), phase.window.size.area() * boxes_for(conv.filters)};
}

Boxes weight_gradient_size(const Conv& conv) {
  return {boxes_for(conv.filters), conv.window.size.area() * boxes_for(conv.in.c), boxes_for(conv.unpooled().pixels())};
}

// Rows of dz, or of the weights, are whole multiples of 16 bytes from five channels on.
bool has_aligned_rows(int64_t channels) { return fits_tma({.type = DType::bf16, .pitch = pitch_of(channels)}); }

// With half a box of channels or less, half of all products or more would be of zeros. The mma tier packs taps densely.
bool takes_patches(const Device& device, const Images& images, const Window& window, const Images& positions) {
  return device.options.tier == Tier::wgmma && images.c > kBox / 2 && fits_im2col(images, window, positions);
}

}  // namespace

bool takes_forward(const Device& device, const Conv& conv) {
  return takes_patches(device, conv.in, conv.window, conv.unpooled());
}

bool takes_data_gradient(const Device& device, const Conv& conv) {
  return has_aligned_rows(conv.in.c) && std::ranges::all_of(phases_of(conv), [&](const Phase& phase) {
           return phase.window.size.area() > 0 && takes_patches(device, conv.unpooled(), phase.window, phase.pixels);
         });
}

bool takes_weight_gradient(const Device& device, const Conv& conv) {
  return has_aligned_rows(conv.filters) && takes_patches(device, conv.in, conv.window, conv.unpooled());
}

int64_t conv_pass_bytes(const Device& device, const Conv& conv) {
  int64_t bytes = 0;
  if (takes_forward(device, conv)) bytes = PixelGemm::bytes(device, forward_size(conv));
  if (takes_weight_gradient(device, conv)) {
    bytes = std::max(bytes, FilterGemm::bytes(device, weight_gradient_size(conv)));
  }
  if (takes_data_gradient(device, conv)) {
    for (const Phase& phase : phases_of(conv)) {
      bytes = std::max(bytes, PixelGemm::bytes(device, data_gradient_size(conv, phase)));
    }
  }
  return bytes;
}

void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View z, void* workspace) {
  const Operand<Patches, Sum::along_rows> patches{{x, conv.in, conv.window, conv.unpooled()}};
  const Operand<Dense, Sum::along_rows> filters{Dense(w, conv.window.size.area())};
  const Epilogue epilogue(overwrite(z), bias, conv.act);
  PixelGemm::run(device, "conv_forward", forward_size(conv), patches, filters, epilogue, z.pitch, workspace);
}

void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace) {
  for (const Phase& phase : phases_of(conv)) {
    const Operand<Patches, Sum::along_rows> patches{{dz, conv.unpooled(), phase.window, phase.pixels}};
    const Operand<FlippedFilters, Sum::down_columns> filters{{w, conv, phase.window.size, phase.last_tap}};
    const Epilogue epilogue = Epilogue(dx).spread_rows(phase.pixels, conv.in, phase.first, conv.window.stride);
    PixelGemm::run(device, "conv_data_gradient", data_gradient_size(conv, phase), patches, filters, epilogue,
                   dx.view.pitch, workspace);
  }
}

void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace) {
  const Operand<Dense, Sum::down_columns> gradients{Dense(dz)};
  const Operand<Patches, Sum::down_columns> patches{{x, conv.in, conv.window, conv.unpooled()}};
  const Epilogue epilogue = Epilogue(dw).join_rows(conv.window.size.area());
  FilterGemm::run(device, "conv_weight_gradient", weight_gradient_size(conv), gradients, patches, epilogue,
                  dw.view.pitch, workspace);
}

}  // namespace ringlet::cuda::hopper
