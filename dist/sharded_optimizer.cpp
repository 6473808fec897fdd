#include "dist/sharded_optimizer.h"

#include "engine/errors.h"

namespace ringlet {
namespace {

View bucket_of(View flat, Span bucket) { return flat.range(bucket.begin, bucket.size()); }

}  // namespace

ShardedOptimizer::ShardedOptimizer(Context& cx, const Parameters& parameters, Collectives& collectives,
                                   const OptimizerSettings& settings, int64_t bucket_bytes)
    : cx_(cx),
      parameters_(parameters),
      collectives_(collectives),
      buckets_(parameters, collectives.size(), bucket_bytes),
      optimizer_(cx, settings, parameters.weights().stored() / collectives.size()),
      norm_(cx.empty({collectives.size() * Parameters::kSliceAlignment})) {
  for (size_t i = 0; i < parameters.placed().size(); ++i) {
    parameters.placed()[i].gradient->on_ready = [this, i] { gradient_ready(i); };
  }
}

ShardedOptimizer::~ShardedOptimizer() {
  for (const Parameters::Placed& parameter : parameters_.placed()) parameter.gradient->on_ready = nullptr;
}

void ShardedOptimizer::gradient_ready(size_t index) {
  if (buckets_.is_ready(index)) throw bad_input("backward ran twice without the optimizer's step between");
  const Gradient& gradient = *parameters_.placed()[index].gradient;
  if (!gradient.written) cx_.backend().zero(gradient.value.view());  // It did not lead to the loss.
  for (const Span bucket : buckets_.mark_ready(index))
    collectives_.reduce_scatter(bucket_of(parameters_.gradients(), bucket));
}

const float* ShardedOptimizer::global_squared_norm() {
  Backend& backend = cx_.backend();
  const View sum = norm_.view().range(0, 1);
  backend.zero(norm_.view());
  for (const Span bucket : buckets_.ranges()) {
    const View own = collectives_.own_slice(bucket_of(parameters_.gradients(), bucket));
    backend.sum_squares(own, accumulate(sum), cx_.pool().workspace(backend.reduction_bytes(own)));
  }
  collectives_.all_reduce(norm_.view());
  return sum.row();
}

void ShardedOptimizer::step() {
  for (size_t i = 0; i < parameters_.placed().size(); ++i) {
    if (!buckets_.is_ready(i)) gradient_ready(i);  // Forward did not use it.
    parameters_.placed()[i].gradient->written = false;
  }
  buckets_.reset();

  const float* squared_norm = optimizer_.clips() ? global_squared_norm() : nullptr;
  for (const Span bucket : buckets_.ranges()) {
    const View weights = bucket_of(parameters_.weights(), bucket);
    const View gradients = bucket_of(parameters_.gradients(), bucket);
    optimizer_.update(collectives_.own_slice(weights), collectives_.own_slice(gradients),
                      bucket.begin / collectives_.size(), squared_norm);
    collectives_.all_gather(weights);
  }
}

}  // namespace ringlet
