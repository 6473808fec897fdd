#pragma once

#include <vector>

#include "engine/context.h"
#include "engine/recipe.h"
#include "kernels/optimizer.h"

namespace ringlet {

// An update rule, and its moments for `count` weights. It neither knows nor cares which weights those are.
class Optimizer {
 public:
  Optimizer(const Context& cx, const OptimizerSettings& settings, int64_t count);

  // Updates a range of weights whose moments start at `first`. The norm to clip to is filled in here.
  void update(Backend& backend, Update update, int64_t first) const;

  bool clips() const { return settings_.clip_norm > 0; }
  int64_t state_bytes() const;
  const std::vector<Tensor>& moments() const { return moments_; }

 private:
  OptimizerSettings settings_;
  std::vector<Tensor> moments_;  // Adam's two, SGD's velocity, or none.
};

}  // namespace ringlet
