#include "engine/context.h"

#include "engine/errors.h"
#include "kernels/backend.h"
#include "kernels/profiler_range.h"

namespace ringlet {
namespace {

constexpr Metrics kNoMetrics;

}  // namespace

Context::Context(std::shared_ptr<Backend> backend)
    : Context(std::make_shared<Pool>(std::move(backend)), std::make_unique<Tape>()) {}

Context::Context(std::shared_ptr<Pool> pool, std::unique_ptr<Tape> tape)
    : pool_(std::move(pool)),
      tape_(std::move(tape)),
      step_(pool_->take(sizeof(StepState))),
      metrics_(pool_->take(sizeof(Metrics))),
      one_(empty({1}, DType::f32)) {
  backend().upload(&kNoMetrics, metrics(), sizeof(Metrics));
  one_.upload<float>({1});
}

Context Context::for_inference() const {
  Context inference(pool_, nullptr);
  inference.mode = Mode::evaluation;
  inference.dropout_rate = dropout_rate;
  inference.rank_sum = rank_sum;
  return inference;
}

Tensor Context::zeros(Shape shape, std::optional<DType> type) const {
  Tensor tensor = empty(std::move(shape), type);
  backend().zero(tensor.view());
  return tensor;
}

void Context::begin_step(const StepState& state) {
  if (state.step < 1 || state.samples < 1) {
    throw bad_input("begin_step: step and samples must be 1 or more, not {} and {}", state.step, state.samples);
  }
  has_step_ = true;
  backend().upload(&state, step_.get(), sizeof(StepState));
  random_ops_ = 0;
}

const StepState* Context::step() const {
  if (!has_step_) throw bad_input("losses, dropout and optimizers need a step: call Context::begin_step first");
  return static_cast<const StepState*>(step_.get());
}

void Context::backward(const Tensor& loss) {
  if (!has_tape() || !loss.gradient) throw bad_input("backward: the loss is not on this context's tape");
  if (loss.shape() != Shape{1} || loss.type() != DType::f32)
    throw bad_input("backward: the loss must be one f32 number, not {}", to_string(loss.shape()));
  if (tape_->empty()) throw bad_input("backward: the tape has been used; to train on several losses, add them first");
  const ProfilerRange range("backward");
  loss.gradient->value = one_;
  loss.gradient->written = true;
  tape_->replay(*pool_);
}

Metrics Context::take_metrics() {
  Metrics sums;
  backend().download(metrics(), &sums, sizeof(Metrics));
  backend().upload(&kNoMetrics, metrics(), sizeof(Metrics));
  return sums;
}

}  // namespace ringlet
