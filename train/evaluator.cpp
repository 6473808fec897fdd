#include "train/evaluator.h"

#include "kernels/profiler_range.h"
#include "ops/ops.h"

namespace ringlet {

Evaluator::Evaluator(const Context& training, const Data& data, const Split& split, const Problem& problem,
                     int64_t batch_size, Group& group, const Placement& placement)
    : group_(group),
      cx_(training.for_inference()),
      sampler_(split.rows, batch_size, std::nullopt),
      feeder_(cx_, data, split, problem, batch_size, group, placement) {
  cx_.begin_step({.samples = split.size()});
}

Score Evaluator::score(Module& network) {
  const ProfilerRange range("evaluate");
  for (int64_t step = 1; step <= sampler_.steps_per_epoch(); ++step) {
    feeder_.load(sampler_.batch(step));
    cross_entropy(cx_, network(cx_, feeder_.images()), feeder_.labels());
  }
  return collect_score(cx_, group_);
}

}  // namespace ringlet
