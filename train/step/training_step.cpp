#include "train/step/training_step.h"

#include "kernels/backend.h"
#include "kernels/profiler_range.h"
#include "train/plan/devices.h"

namespace ringlet {

Replica::Replica(const Model& model, const Flags& flags, const Problem& problem, const Placement& placement, int ranks)
    : cx(make_backend(placement, cuda_options(flags))),
      network(model.build(problem)),
      parameters(cx, *network, {.seed = flags.seed, .shards = ranks}) {
  cx.dropout_rate = flags.dropout;
}

TrainingStep::TrainingStep(Replica& replica, const Data& data, const Flags& flags, const Plan& plan,
                           const std::shared_ptr<Group>& group, const Placement& placement)
    : replica_(replica),
      plan_(plan),
      seed_(flags.seed),
      uses_graph_(uses_graph(flags, placement)),
      side_(std::make_shared<Pool>(replica.cx.backend().fork())),
      collectives_(make_collectives(group, placement, flags.collective, *side_)),
      optimizer_(replica.cx, replica.parameters, *collectives_, plan.optimizer),
      feeder_(replica.cx, data, data.train, plan.problem,
              {.batch_size = plan.epochs.batch_size,
               .passes = plan.passes,
               .start = plan.epochs.start,
               .last_step = plan.steps,
               .shuffle_seed = flags.no_shuffle ? std::nullopt : std::optional(flags.seed),
               .augmentation = {flags.random_crop, flags.random_flip, flags.seed}},
              *group, placement),
      captured_(replica.cx.backend(), [this] { enqueue_pass(true, true); }) {
  if (flags.profile) replica.cx.profile = &profile_.emplace(replica.cx.backend());
  optimizer_.gradient_norm();  // Sizes the side pool's workspace, which must not grow under a graph.
}

// The all-gather of the last step's update opens this one, so that it can run beside forward within one graph.
void TrainingStep::enqueue_pass(bool first, bool last) {
  Context& cx = replica_.cx;
  if (first) {
    const Profile::Scope scope(cx.profile, Profile::kCommunication);
    optimizer_.start_gather();
  }
  const Tensor loss = feeder_.loss((*replica_.network)(cx, feeder_.inputs()));
  optimizer_.keep_accumulating(!last);
  cx.backward(loss);
  if (last) {
    // Weights and moments are read and written, and gradients read.
    const int64_t bytes =
        3 * replica_.parameters.gradients().bytes() / collectives_->size() + 2 * optimizer_.state_bytes();
    const Profile::Scope scope(cx.profile, Profile::kOptimizer, {.bytes = static_cast<double>(bytes)});
    optimizer_.update();
  }
}

// Every pass divides its loss by the size of the whole batch, so the passes' gradients only have to be added.
int64_t TrainingStep::take_step(int64_t step) {
  const ProfilerRange range("step");
  if (profile_) profile_->begin_step();
  Feeder::Part part;
  const auto send_part = [&] {
    {
      const Profile::Scope scope(replica_.cx.profile, Profile::kInputWait);
      part = feeder_.next();
    }
    replica_.cx.begin_step({.seed = seed_,
                            .step = step,
                            .first_sample = part.first_place,
                            .samples = part.global_samples,
                            .learning_rate = static_cast<float>(plan_.schedule.rate(step))});
  };
  for (int64_t pass = 1; pass <= plan_.passes; ++pass) {
    if (uses_graph_) {
      captured_.run(send_part);
    } else {
      send_part();
      enqueue_pass(pass == 1, pass == plan_.passes);
    }
  }
  if (profile_) profile_->end_step();
  return part.global_samples;
}

void TrainingStep::gather_weights() {
  optimizer_.gather();
  captured_.invalidate();
}

}  // namespace ringlet
