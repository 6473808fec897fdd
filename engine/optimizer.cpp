#include "engine/optimizer.h"
#include "kernels/backend.h"

namespace ringlet {

Optimizer::Optimizer(const Context& cx, const OptimizerSettings& settings, int64_t count)
    : settings_(settings), ranges_{{{0, count}, settings.weight_decay}} {
  if (settings.rule != Rule::sgd) {
    moments_ = {cx.zeros({count}, DType::f32), cx.zeros({count}, DType::f32)};
  } else if (settings.momentum != 0) {
    moments_ = {cx.zeros({count}, DType::f32)};
  }
}

void Optimizer::start_range(int64_t first, const Parameter::Spec& spec) {
  Range& last = ranges_.back();
  const float usual_decay = spec.shape.size() > 1 || settings_.decays_vectors ? settings_.weight_decay : 0;
  const Range next{{first, last.moments.end}, spec.weight_decay.value_or(usual_decay), spec.rate_scale};
  if (next.weight_decay == last.weight_decay && next.rate_scale == last.rate_scale) return;
  last.moments.end = first;
  ranges_.push_back(next);
}

void Optimizer::update(Backend& backend, const Update& update, int64_t first) const {
  for (const Range& range : ranges_) {
    const Span span = clip(range.moments.begin - first, range.moments.size(), update.weights.stored());
    if (span.size() <= 0) continue;
    const auto cut = [&](View view) { return view ? view.range(span.begin, span.size()) : view; };
    const auto moment = [&](size_t i) {
      return i < moments_.size() ? moments_[i].view().range(first + span.begin, span.size()) : View{};
    };
    const Update part{cut(update.weights), cut(update.gradients), update.state,    update.squared_norm,
                      settings_.clip_norm, cut(update.working),   range.rate_scale};
    if (settings_.rule == Rule::sgd) {
      backend.optimizer().sgd({settings_.momentum, range.weight_decay, settings_.nesterov}, part, moment(0));
    } else {
      const Adam adam{.weight_decay = range.weight_decay, .decoupled = settings_.rule == Rule::adamw};
      backend.optimizer().adam(adam, part, moment(0), moment(1));
    }
  }
}

int64_t Optimizer::state_bytes() const {
  int64_t bytes = 0;
  for (const Tensor& moment : moments_) bytes += moment.view().bytes();
  return bytes;
}

}  // namespace ringlet
