// Which algorithm computes a pass. The choice depends on the shape alone, never on a timing, so that runs repeat.
#include <array>

#include "kernels/cpu/conv_algorithm.h"

namespace ringlet::cpu {

std::span<const ConvAlgorithm* const> conv_algorithms() {
  static constexpr std::array kAll = {&kImplicitGemm};
  return kAll;
}

const ConvAlgorithm& fastest_algorithm(const Conv& /*conv*/, Pass /*pass*/) { return kImplicitGemm; }

}  // namespace ringlet::cpu
