#include "engine/optimizer.h"
#include "kernels/backend.h"

namespace ringlet {

Optimizer::Optimizer(const Context& cx, const OptimizerSettings& settings, int64_t count) : settings_(settings) {
  if (settings.rule != Rule::sgd) {
    moments_ = {cx.zeros({count}, DType::f32), cx.zeros({count}, DType::f32)};
  } else if (settings.momentum != 0) {
    moments_ = {cx.zeros({count}, DType::f32)};
  }
}

void Optimizer::update(Backend& backend, Update update, int64_t first) const {
  update.max_norm = settings_.clip_norm;
  const auto moment = [&](size_t i) {
    return i < moments_.size() ? moments_[i].view().range(first, update.weights.stored()) : View{};
  };
  if (settings_.rule == Rule::sgd) {
    backend.optimizer().sgd({.momentum = settings_.momentum, .weight_decay = settings_.weight_decay}, update,
                            moment(0));
  } else {
    const Adam adam{.weight_decay = settings_.weight_decay, .decoupled = settings_.rule == Rule::adamw};
    backend.optimizer().adam(adam, update, moment(0), moment(1));
  }
}

int64_t Optimizer::state_bytes() const {
  int64_t bytes = 0;
  for (const Tensor& moment : moments_) bytes += moment.view().bytes();
  return bytes;
}

}  // namespace ringlet
