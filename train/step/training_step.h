#pragma once

#include <memory>

#include "dist/sharded_optimizer.h"
#include "engine/captured_step.h"
#include "engine/profile.h"
#include "train/plan/plan.h"
#include "train/step/feeder.h"

namespace ringlet {

// What a rank can get ready by itself: its device, and its copy of the network.
struct Replica {
  Replica(const Model& model, const Flags& flags, const Problem& problem, const Placement& placement, int ranks);

  Context cx;
  std::unique_ptr<Module> network;
  Parameters parameters;
};

// The training step: forward, backward and the update, on this rank's share of the batch.
class TrainingStep {
 public:
  struct Options {
    OptimizerSettings optimizer;
    uint64_t seed = 0;
    bool as_graph = false;
    bool profile = false;
    int64_t bucket_bytes = ShardedOptimizer::kBucketBytes;
  };

  TrainingStep(Context& cx, Module& network, Parameters& parameters, Collectives& collectives, const Options& options);

  // A whole step, on the feeder's next batch. Returns the size of the global batch.
  int64_t take_step(Feeder& feeder, float learning_rate);

  // Its two ends, for a loop that runs forward and backward itself. Between them, backward only adds to the gradients.
  void begin_pass(StepState state, float learning_rate);
  void update();

  // A step leaves only this rank's slices new. Call this before the weights, or the pool, are used for anything else.
  void gather_weights();

  ShardedOptimizer& optimizer() { return optimizer_; }

 private:
  void enqueue_pass(const Feeder& feeder, bool first, bool last);

  Context& cx_;
  Module& network_;
  Options options_;
  int ranks_;
  std::optional<Profile> profile_;
  ShardedOptimizer optimizer_;
  CapturedStep captured_;
};

}  // namespace ringlet
