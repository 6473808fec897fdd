#include "kernels/cpu/winograd/winograd.h"

#include <algorithm>
#include <utility>

#include "kernels/cpu/winograd/passes.h"

namespace ringlet::cpu {
namespace {

using namespace winograd;

bool fits(const Method& method, const Conv& conv) {
  const bool whole_vectors = !is_narrow(conv.in.c) && !is_narrow(conv.filters);
  return conv.window.size == method.window && conv.window.stride == 1 && whole_vectors;
}

template <const Method& kMethod>
constexpr ConvAlgorithm algorithm(const char* name) {
  return {name,
          [](const Conv& conv, Pass /*pass*/) { return fits(kMethod, conv); },
          [](const Threads& threads, const Conv& conv) {
            return std::max(forward_bytes(threads, {kMethod, conv}), backward_bytes(threads, {kMethod, conv}));
          },
          [](const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace) {
            forward(threads, {kMethod, conv}, views, workspace);
          },
          [](const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
             void* workspace) { backward(threads, {kMethod, conv}, views, gradients, workspace); },
          /*rounds_factors=*/true};
}

// What things cost, in multiply-adds of a matrix product.
constexpr int64_t kTilePoint = 8;     // Transforming one channel of a tile, for each point.
constexpr int64_t kFilterPoint = 24;  // The same for a filter, whose points go to memory and back.
constexpr int64_t kPackedTap = 24;    // What a direct convolution spends on a weight before it starts.
constexpr int64_t kPoolApart = 16;    // For each element of the unpooled output.

int64_t cost(const Tiling& tiling) {
  const Conv& conv = tiling.conv;
  const int64_t products = (round_up(tiling.tiles(), kTileRows) + kFilterPoint) * filter_floats(tiling);
  const int64_t transforms = tiling.tiles() * tiling.method->points() * (conv.in.c + conv.filters) * kTilePoint;
  return products + transforms + (tiling.fuses_pool() ? 0 : conv.unpooled().pixels() * conv.filters * kPoolApart);
}

int64_t direct_cost(const Conv& conv) {
  return (conv.unpooled().pixels() + kPackedTap) * conv.weights().pixels() * conv.in.c;
}

}  // namespace

constinit const ConvAlgorithm kWinograd2x3 = algorithm<kF2x3>("winograd_2x3");
constinit const ConvAlgorithm kWinograd4x3 = algorithm<kF4x3>("winograd_4x3");
constinit const ConvAlgorithm kWinograd5x3 = algorithm<kF5x3>("winograd_5x3");
constinit const ConvAlgorithm kWinograd4x5 = algorithm<kF4x5>("winograd_4x5");

const ConvAlgorithm* winograd_for(const Conv& conv) {
  const ConvAlgorithm* best = nullptr;
  int64_t least = direct_cost(conv);
  for (const auto& [method, candidate] : {std::pair{&kF2x3, &kWinograd2x3}, std::pair{&kF4x3, &kWinograd4x3},
                                          std::pair{&kF5x3, &kWinograd5x3}, std::pair{&kF4x5, &kWinograd4x5}}) {
    if (!fits(*method, conv) || cost({*method, conv}) >= least) continue;
    least = cost({*method, conv});
    best = candidate;
  }
  return best;
}

}  // namespace ringlet::cpu
