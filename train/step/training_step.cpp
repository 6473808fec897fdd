#include "train/step/training_step.h"

#include "kernels/backend.h"
#include "kernels/profiler_range.h"
#include "train/plan/devices.h"
#include "train/run/network.h"

namespace ringlet {

Replica::Replica(const Model& model, const Flags& flags, const Problem& problem, const Placement& placement, int ranks)
    : cx(make_backend(placement, cuda_options(flags))),
      network(with_frozen(build_network(model, problem), flags.freeze)),
      parameters(cx, *network, {.seed = flags.seed, .shards = ranks}) {
  cx.dropout_rate = flags.dropout;
}

TrainingStep::TrainingStep(Context& cx, Module& network, Parameters& parameters, Collectives& collectives,
                           const Options& options)
    : cx_(cx),
      network_(network),
      options_(options),
      ranks_(collectives.size()),
      optimizer_(cx, parameters, collectives, options.optimizer, options.bucket_bytes),
      captured_(cx.backend()) {
  optimizer_.keep_accumulating(true);
  if (options.profile) cx.profile = &profile_.emplace(cx.backend());
  if (options.as_graph) optimizer_.gradient_norm();  // Sizes a workspace, which must not grow under a graph.
}

void TrainingStep::begin_pass(StepState state, float learning_rate) {
  state.seed = options_.seed;
  state.learning_rate = learning_rate;
  cx_.begin_step(state);
}

// The all-gather of the last step's update opens this one, so that it can run beside forward within one graph.
void TrainingStep::enqueue_pass(const Feeder& feeder, bool first, bool last) {
  if (first) {
    const Profile::Scope scope(cx_.profile, Profile::kCommunication);
    optimizer_.start_gather();
  }
  const Tensor loss = feeder.loss(network_(cx_, feeder.inputs()));
  optimizer_.keep_accumulating(!last);
  cx_.backward(loss);
  if (last) update();
}

// Weights and moments are read and written, and gradients read.
void TrainingStep::update() {
  const int64_t bytes = 3 * optimizer_.parameters().gradients().bytes() / ranks_ + 2 * optimizer_.state_bytes();
  const Profile::Scope scope(cx_.profile, Profile::kOptimizer, {.bytes = static_cast<double>(bytes)});
  optimizer_.update();
}

// Every pass divides its loss by the size of the whole batch, so the passes' gradients only have to be added.
int64_t TrainingStep::take_step(Feeder& feeder, float learning_rate) {
  const ProfilerRange range("step");
  if (profile_) profile_->begin_step();
  StepState state;
  const auto send_part = [&] {
    {
      const Profile::Scope scope(cx_.profile, Profile::kInputWait);
      state = feeder.next().state;
    }
    begin_pass(state, learning_rate);
  };
  for (int64_t pass = 1; pass <= feeder.passes(); ++pass) {
    if (options_.as_graph) {
      captured_.run(send_part, [&] { enqueue_pass(feeder, true, true); });
    } else {
      send_part();
      enqueue_pass(feeder, pass == 1, pass == feeder.passes());
    }
  }
  if (profile_) profile_->end_step();
  return state.samples;
}

void TrainingStep::gather_weights() {
  optimizer_.gather();
  captured_.invalidate();
}

}  // namespace ringlet
