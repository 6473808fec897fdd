#pragma once

#include <vector>

#include "engine/module.h"
#include "engine/recipe.h"
#include "kernels/optimizer.h"

namespace ringlet {

// An update rule, and its moments for `count` weights. It neither knows nor cares which weights those are.
class Optimizer {
 public:
  Optimizer(const Context& cx, const OptimizerSettings& settings, int64_t count);

  // The weights whose moments lie from `first` on are to be treated as this parameter asks. Call it front to back.
  void start_range(int64_t first, const Parameter::Spec& spec);

  // Updates the weights whose moments start at `first`. The norm to clip to and the rate's scale are filled in here.
  void update(Backend& backend, const Update& update, int64_t first) const;

  bool clips() const { return settings_.clip_norm > 0; }
  int64_t state_bytes() const;
  const std::vector<Tensor>& moments() const { return moments_; }

 private:
  // Neighbours that are treated alike share a range, and so a kernel launch.
  struct Range {
    Span moments;
    float weight_decay = 0;
    float rate_scale = 1;
  };

  OptimizerSettings settings_;
  std::vector<Range> ranges_;
  std::vector<Tensor> moments_;  // Adam's two, SGD's velocity, or none.
};

}  // namespace ringlet
