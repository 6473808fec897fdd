// The three passes of a convolution as matrix products. With P(x) for the patches of x, a row for each output pixel:
//
//   forward           z  [pixel, filter]  = P(x) w^T          summed over taps and channels
//   data gradient     dx [pixel, channel] = P(dz) flipped(w)  summed over taps and filters
//   weight gradient   dw [filter, tap]    = dz^T P(x)         summed over all pixels of the batch, so always split
#include "kernels/cuda/conv/phases.h"
#include "kernels/cuda/gemm/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda {
namespace {

// Gathering single elements takes more registers, so fewer blocks share a multiprocessor.
using Gather128x64 = GemmTile<Tile128x64::Simt, MmaTile<128, 64, 64, 32, 2>>;
using Gather128x32 = GemmTile<Tile128x32::Simt, MmaTile<128, 32, 32, 32, 3>>;
using Gather64x64 = GemmTile<Tile64x64::Simt, MmaTile<64, 64, 32, 32, 3>>;

// The channels' side of a product is the narrow one. Single elements are for first layers and for rare shapes.
using PixelGemm = Gemm<Tile128x128, Tile128x64, Tile128x32>;
using FirstPixelGemm = Gemm<Gather128x64, Gather128x32>;
using PixelElementGemm = Gemm<Gather128x32>;
using FilterGemm = Gemm<Tile128x128, Tile64x128, Tile32x128>;
using FirstFilterGemm = Gemm<Gather64x64, Tile32x32>;
using FilterElementGemm = Gemm<Tile32x32>;

template <Read kRead, class Source>
Operand<Source, Sum::along_rows, kRead> along_rows(const Source& source) {
  return {source};
}

template <Read kRead, class Source>
Operand<Source, Sum::down_columns, kRead> down_columns(const Source& source) {
  return {source};
}

int64_t patch_size(const Conv& conv) { return conv.window.size.area() * pitch_of(conv.in.c); }

// A fused pool leaves out a last row or column of pixels that none of its windows covers.
GemmSize forward_size(const Device& device, const Conv& conv) {
  return {fuses_pool(device, conv) ? conv.out().pixels() * kPoolArea : conv.unpooled().pixels(), conv.filters,
          patch_size(conv)};
}

GemmSize weight_gradient_size(const Conv& conv) { return {conv.filters, patch_size(conv), conv.unpooled().pixels()}; }

}  // namespace

int64_t conv_pass_bytes(const Device& device, const Conv& conv) {
  int64_t bytes =
      std::max(most_bytes<PixelGemm, FirstPixelGemm>(device, forward_size(device, conv)),
               most_bytes<FilterGemm, FirstFilterGemm, FilterElementGemm>(device, weight_gradient_size(conv)));
  for (const Phase& phase : phases_of(conv)) {
    bytes = std::max(bytes, most_bytes<PixelGemm, PixelElementGemm>(device, phase.size));
  }
  return std::max(bytes, hopper::conv_pass_bytes(device, conv));
}

// TMA delivers pixels line by line, and the epilogue can only pool rows that come square by square.
bool fuses_pool(const Device& device, const Conv& conv) {
  return pools_squares(conv) && !hopper::takes_forward(device, conv);
}

void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View out, View winners,
              void* workspace) {
  if (hopper::takes_forward(device, conv)) return hopper::convolve(device, conv, x, w, bias, out, workspace);
  using enum Read;
  constexpr const char* kName = "conv_forward";
  const GemmSize size = forward_size(device, conv);
  const PatchesBySquare patches(x, conv, winners ? conv.out() : conv.unpooled(), winners ? 2 : 1);
  const Dense filters({w.data, w.type, conv.filters, size.k, size.k});
  Epilogue epilogue(overwrite(out), bias, conv.act);
  if (winners) epilogue.pool_rows(winners);
  if (has_whole_vectors(x) && has_whole_vectors(w)) {
    PixelGemm::run(device, kName, size, along_rows<vectors>(patches), along_rows<vectors>(filters), epilogue,
                   workspace);
  } else {
    FirstPixelGemm::run(device, kName, size, along_rows<elements>(patches), along_rows<elements>(filters), epilogue,
                        workspace);
  }
}

void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace) {
  if (hopper::takes_data_gradient(device, conv)) return hopper::conv_data_gradient(device, conv, dz, w, dx, workspace);
  using enum Read;
  constexpr const char* kName = "conv_data_gradient";
  for (const Phase& phase : phases_of(conv)) {
    const Patches patches(dz, conv.unpooled(), phase.window, phase.pixels);
    const FlippedFilters filters(w, conv, phase.window.size, phase.last_tap);
    const Epilogue epilogue = Epilogue(dx).spread_rows(phase.pixels, conv.in, phase.first, conv.window.stride);
    if (has_whole_vectors(dz) && has_whole_vectors(w)) {
      PixelGemm::run(device, kName, phase.size, along_rows<vectors>(patches), down_columns<vectors>(filters), epilogue,
                     workspace);
    } else {
      PixelElementGemm::run(device, kName, phase.size, along_rows<elements>(patches), down_columns<elements>(filters),
                            epilogue, workspace);
    }
  }
}

void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace) {
  if (hopper::takes_weight_gradient(device, conv)) {
    return hopper::conv_weight_gradient(device, conv, dz, x, dw, workspace);
  }
  using enum Read;
  constexpr const char* kName = "conv_weight_gradient";
  const GemmSize size = weight_gradient_size(conv);
  const Dense gradients(dz);
  const Patches patches(x, conv.in, conv.window, conv.unpooled());
  const Epilogue epilogue = Epilogue(dw).join_rows(conv.window.size.area());
  if (has_whole_vectors(dz) && has_whole_vectors(x)) {
    FilterGemm::run(device, kName, size, down_columns<vectors>(gradients), down_columns<vectors>(patches), epilogue,
                    workspace);
  } else if (has_whole_vectors(dz)) {  // A first layer, where dz is by far the larger tensor.
    FirstFilterGemm::run(device, kName, size, down_columns<vectors>(gradients), down_columns<elements>(patches),
                         epilogue, workspace);
  } else {
    FilterElementGemm::run(device, kName, size, down_columns<elements>(gradients), down_columns<elements>(patches),
                           epilogue, workspace);
  }
}

}  // namespace ringlet::cuda
