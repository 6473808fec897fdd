#pragma once

#include "dist/buckets.h"
#include "dist/collectives.h"
#include "engine/optimizer.h"

namespace ringlet {

// Data-parallel training in which rank r owns slice r of every bucket, and holds the moments for those slices alone.
//
// An all-reduce is a reduce-scatter and then an all-gather. Between the two, each rank has the summed gradient of
// exactly its own slices, so it updates those, and the all-gather spreads new weights instead of gradients. The traffic
// is the same, and the optimizer's memory and work are divided by the number of ranks.
class ShardedOptimizer {
 public:
  static constexpr int64_t kBucketBytes = 16 << 20;

  // From here on, backward reduce-scatters each bucket as soon as its gradients are complete.
  ShardedOptimizer(Context& cx, const Parameters& parameters, Collectives& collectives,
                   const OptimizerSettings& settings, int64_t bucket_bytes = kBucketBytes);
  ShardedOptimizer(const ShardedOptimizer&) = delete;
  ShardedOptimizer& operator=(const ShardedOptimizer&) = delete;
  ~ShardedOptimizer();

  // Call once after each backward. Leaves every rank with the same new weights, and clears the gradients.
  void step();

  int64_t state_bytes() const { return optimizer_.state_bytes(); }  // On this rank.

 private:
  void gradient_ready(size_t index);
  const float* global_squared_norm();

  Context& cx_;
  const Parameters& parameters_;
  Collectives& collectives_;
  Buckets buckets_;
  Optimizer optimizer_;
  Tensor norm_;  // The first element; the rest lets it divide into slices.
};

}  // namespace ringlet
