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
  TrainingStep(Replica& replica, const Data& data, const Flags& flags, const Plan& plan,
               const std::shared_ptr<Group>& group, const Placement& placement);

  // Steps must come in order. Returns the size of the global batch.
  int64_t take_step(int64_t step);

  // A step leaves only this rank's slices new. Call this before the weights, or the pool, are used for anything else.
  void gather_weights();

  ShardedOptimizer& optimizer() { return optimizer_; }
  double seconds_waited_for_input() const { return feeder_.seconds_waited(); }

 private:
  void enqueue_pass(bool first, bool last);

  Replica& replica_;
  const Plan& plan_;
  uint64_t seed_;
  bool uses_graph_;
  std::optional<Profile> profile_;
  std::shared_ptr<Pool> side_;  // The collectives and the optimizer have a stream of their own.
  std::unique_ptr<Collectives> collectives_;
  ShardedOptimizer optimizer_;
  Feeder feeder_;
  CapturedStep captured_;  // After the collectives: NCCL wants its graphs destroyed first.
};

}  // namespace ringlet
