#include "train/score.h"

#include "io/sampler.h"
#include "ops/ops.h"

namespace ringlet {

Score collect_score(Context& cx, Group& group) {
  Metrics all;
  for (const Metrics& one : group.gather(cx.take_metrics())) {
    all.loss += one.loss;
    all.correct += one.correct;
    all.count += one.count;
    if (one.diverged_at != 0 && (all.diverged_at == 0 || one.diverged_at < all.diverged_at))
      all.diverged_at = one.diverged_at;
  }
  const auto count = static_cast<double>(all.count);
  return {all.count, all.loss / count, static_cast<double>(all.correct) / count, all.diverged_at};
}

Score evaluate(const Context& training, Module& network, const Data& data, const Split& split, const Problem& problem,
               int64_t batch_size, Group& group) {
  Context cx = training.for_inference();
  Sampler sampler(split.rows, batch_size, std::nullopt);
  Feeder feeder(data, split, problem, batch_size, group);
  cx.begin_step({.samples = split.size()});
  for (int64_t step = 1; step <= sampler.steps_per_epoch(); ++step) {
    const Batch batch = feeder.load(cx, sampler.batch(step));
    cross_entropy(cx, network(cx, batch.images), batch.labels);
  }
  return collect_score(cx, group);
}

}  // namespace ringlet
