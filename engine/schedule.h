#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/recipe.h"

namespace ringlet {

// The learning rate rises in a line to its peak, and then stays there or falls along half a cosine.
struct Schedule {
  double peak = 0;
  Decay decay = Decay::constant;
  int64_t warmup_steps = 0;
  int64_t steps = 0;

  // Steps count from 1. The cosine would reach zero on the step after the last, so no step is wasted.
  double rate(int64_t step) const {
    if (step <= warmup_steps) return peak * static_cast<double>(step) / static_cast<double>(warmup_steps);
    if (decay == Decay::constant) return peak;
    const double done = static_cast<double>(step - 1 - warmup_steps) / static_cast<double>(steps - warmup_steps);
    return peak * (1 + std::cos(std::numbers::pi * done)) / 2;
  }
};

}  // namespace ringlet
