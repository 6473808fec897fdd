// Which algorithm computes a pass. The choice depends on the shape alone, never on a timing, so that runs repeat.
#include <array>

#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/winograd/winograd.h"

namespace ringlet::cpu {
namespace {

// A pool leaves one winner for each of its strides' worth of pixels.
bool sparse_pays(const Conv& conv) { return conv.pool.stride.area() >= 4; }

}  // namespace

std::span<const ConvAlgorithm* const> conv_algorithms() {
  static constexpr std::array kAll = {&kImplicitGemm, &kNarrow,      &kSparse,     &kWinograd2x3,
                                      &kWinograd4x3,  &kWinograd5x3, &kWinograd4x5};
  return kAll;
}

const ConvAlgorithm& fastest_algorithm(const Conv& conv, Pass pass) {
  if (kNarrow.handles(conv, pass)) return kNarrow;
  if (kSparse.handles(conv, pass) && sparse_pays(conv)) return kSparse;
  if (const ConvAlgorithm* winograd = winograd_for(conv)) return *winograd;
  return kImplicitGemm;
}

}  // namespace ringlet::cpu
