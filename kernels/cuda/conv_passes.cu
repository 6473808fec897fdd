// The three passes of a convolution as matrix products. With P(x) for the patches of x, a row for each output pixel:
//
//   forward           z  [pixel, filter]  = P(x) w^T          summed over taps and channels
//   data gradient     dx [pixel, channel] = P(dz) flipped(w)  summed over taps and filters
//   weight gradient   dw [filter, tap]    = dz^T P(x)         summed over all pixels of the batch, so always split
#include <vector>

#include "kernels/cuda/gemm.cuh"

namespace ringlet::cuda {
namespace {

// The channels' side of a product is the narrow one. Layers that read single elements are narrow in any case.
using PixelGemm = Gemm<Tile128x128, Tile128x64, Tile128x32>;
using PixelElementGemm = Gemm<Tile128x32>;
using FilterGemm = Gemm<Tile128x128, Tile64x128, Tile32x128>;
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
GemmSize forward_size(const Conv& conv) { return {conv.unpooled().pixels(), conv.filters, patch_size(conv)}; }
GemmSize weight_gradient_size(const Conv& conv) { return {conv.filters, patch_size(conv), conv.unpooled().pixels()}; }

// With a stride of s, input position i meets only the taps t with t = (i + pad) mod s, which are the same for every
// s-th position. Such a set of positions is a phase. Its gradient is an unstrided convolution of dz with its own taps
// in reverse, so no zero is ever multiplied. Along one axis:
struct PhaseAxis {
  int64_t positions;
  int64_t taps;  // None if the stride is longer than the window and skips these positions.
  int64_t last_tap;
  int64_t pad;  // Of dz. May be negative.

  PhaseAxis(int64_t first, int64_t length, const WindowAxis& window) {
    const int64_t first_tap = (first + window.pad) % window.stride;
    positions = ceil_div(length - first, window.stride);
    taps = ceil_div(window.size - first_tap, window.stride);
    last_tap = first_tap + (taps - 1) * window.stride;
    pad = taps - 1 - (first + window.pad) / window.stride;
  }
};

struct Phase {
  Extent first;
  Images pixels;
  Window window;  // Over dz.
  Extent last_tap;
  GemmSize size;
};

std::vector<Phase> phases_of(const Conv& conv) {
  std::vector<Phase> phases;
  for (int64_t y = 0; y < std::min(conv.window.stride.h, conv.in.h); ++y) {
    for (int64_t x = 0; x < std::min(conv.window.stride.w, conv.in.w); ++x) {
      const PhaseAxis down(y, conv.in.h, vertical(conv.window));
      const PhaseAxis across(x, conv.in.w, horizontal(conv.window));
      const Images pixels{conv.in.n, down.positions, across.positions, conv.in.c};
      phases.push_back({.first = {y, x},
                        .pixels = pixels,
                        .window = {.size = {down.taps, across.taps}, .pad = {down.pad, across.pad}},
                        .last_tap = {down.last_tap, across.last_tap},
                        .size = {pixels.pixels(), conv.in.c, down.taps * across.taps * pitch_of(conv.filters)}});
    }
  }
  return phases;
}

}  // namespace

int64_t conv_pass_bytes(const Device& device, const Conv& conv) {
  const auto pixel_bytes = [&](const GemmSize& size) {
    return std::max(PixelGemm::bytes(device, size), PixelElementGemm::bytes(device, size));
  };
  int64_t bytes = std::max({pixel_bytes(forward_size(conv)), FilterGemm::bytes(device, weight_gradient_size(conv)),
                            FilterElementGemm::bytes(device, weight_gradient_size(conv))});
  for (const Phase& phase : phases_of(conv)) bytes = std::max(bytes, pixel_bytes(phase.size));
  return bytes;
}

void convolve(const Device& device, const Conv& conv, View x, View w, View bias, View z, void* workspace) {
  using enum Read;
  constexpr const char* kName = "conv_forward";
  const GemmSize size = forward_size(conv);
  const Patches patches(x, conv.in, conv.window, conv.unpooled());
  const Dense filters({w.data, w.type, conv.filters, size.k, size.k});
  const Epilogue epilogue(overwrite(z), bias, conv.act);
  if (has_whole_quads(x) && has_whole_quads(w)) {
    PixelGemm::run(device, kName, size, along_rows<quads>(patches), along_rows<quads>(filters), epilogue, workspace);
  } else {
    PixelElementGemm::run(device, kName, size, along_rows<elements>(patches), along_rows<elements>(filters), epilogue,
                          workspace);
  }
}

void conv_data_gradient(const Device& device, const Conv& conv, View dz, View w, Slot dx, void* workspace) {
  using enum Read;
  constexpr const char* kName = "conv_data_gradient";
  for (const Phase& phase : phases_of(conv)) {
    const Patches patches(dz, conv.unpooled(), phase.window, phase.pixels);
    const FlippedFilters filters(w, conv, phase.window.size, phase.last_tap);
    const Epilogue epilogue = Epilogue(dx).spread_rows(phase.pixels, conv.in, phase.first, conv.window.stride);
    if (has_whole_quads(dz) && has_whole_quads(w)) {
      PixelGemm::run(device, kName, phase.size, along_rows<quads>(patches), down_columns<quads>(filters), epilogue,
                     workspace);
    } else {
      PixelElementGemm::run(device, kName, phase.size, along_rows<elements>(patches), down_columns<elements>(filters),
                            epilogue, workspace);
    }
  }
}

void conv_weight_gradient(const Device& device, const Conv& conv, View dz, View x, Slot dw, void* workspace) {
  using enum Read;
  constexpr const char* kName = "conv_weight_gradient";
  const GemmSize size = weight_gradient_size(conv);
  const Dense gradients(dz);
  const Patches patches(x, conv.in, conv.window, conv.unpooled());
  const Epilogue epilogue = Epilogue(dw).join_rows(conv.window.size.area());
  if (has_whole_quads(dz) && has_whole_quads(x)) {
    FilterGemm::run(device, kName, size, down_columns<quads>(gradients), down_columns<quads>(patches), epilogue,
                    workspace);
  } else if (has_whole_quads(dz)) {  // A first layer, where dz is by far the larger tensor.
    FilterElementGemm::run(device, kName, size, down_columns<quads>(gradients), down_columns<elements>(patches),
                           epilogue, workspace);
  } else {
    FilterElementGemm::run(device, kName, size, down_columns<elements>(gradients), down_columns<elements>(patches),
                           epilogue, workspace);
  }
}

}  // namespace ringlet::cuda
