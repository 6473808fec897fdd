#pragma once

#include "dist/group.h"
#include "engine/context.h"

namespace ringlet {

struct Score {
  int64_t count = 0;
  double loss = 0;          // The mean.
  double accuracy = 0;      // From 0 to 1.
  int64_t diverged_at = 0;  // The first step whose loss was not finite on some rank, or 0.
  bool regression = false;  // Then the loss is the mean squared error, and there is no accuracy.
};

// What all ranks' contexts have summed since the last call. The same on every rank.
Score collect_score(Context& cx, Group& group);

}  // namespace ringlet
