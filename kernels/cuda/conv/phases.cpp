#include "kernels/cuda/conv/phases.h"

#include "kernels/cuda/common/index.h"

namespace ringlet::cuda {
namespace {

// A phase along one axis.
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

}  // namespace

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

}  // namespace ringlet::cuda
