// The CPU has several ways to convolve. conv.cpp calls one for each pass, which a rule of shape picks.
#pragma once

#include <span>

#include "kernels/carver.h"
#include "kernels/conv.h"
#include "kernels/cpu/threads.h"

namespace ringlet::cpu {

enum class Pass { forward, data_gradient, weight_gradient };  // The last includes the bias's gradient.

// An algorithm takes a whole batch, with bias, activation and pool, and fuses them as it likes. The passes of one
// layer may go to different algorithms, so all agree on what forward saves: the pool's winners and nothing else.
struct ConvAlgorithm {
  const char* name;
  bool (*handles)(const Conv& conv, Pass pass);
  int64_t (*workspace_bytes)(const Threads& threads, const Conv& conv);  // Enough for every pass that it handles.
  void (*forward)(const Threads& threads, const Conv& conv, const ConvViews& views, void* workspace);
  // Computes the gradients that are wanted: dx, or dw and dbias, or all at once where it was picked for both passes.
  void (*backward)(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
                   void* workspace);
  bool rounds_factors = false;  // So that even sums of small whole numbers are not exact, nor are their ties.
};

// ConvViews::saved as max_forward() writes it: a byte for each element of y. Empty without a pool.
inline View winners_in(const Conv& conv, void* saved) {
  return Carver(saved).matrix(conv.pools() ? conv.out().pixels() : 0, conv.filters, DType::u8);
}

// Grey and colour images, whose pixels are stored without padding.
constexpr bool is_narrow(int64_t channels) { return pitch_of(channels) < 8; }

// Each is in the folder of its name. winograd/winograd.h has four more.
extern const ConvAlgorithm kImplicitGemm;  // Every pass of every shape.
extern const ConvAlgorithm kNarrow;        // Forward and weight gradient for narrow inputs.
extern const ConvAlgorithm kSparse;        // Both gradients behind a max-pool, from its winners alone.

std::span<const ConvAlgorithm* const> conv_algorithms();

// By the rule of shape in conv_rule.cpp.
const ConvAlgorithm& fastest_algorithm(const Conv& conv, Pass pass);

}  // namespace ringlet::cpu
