#include "engine/tape.h"

#include <utility>

#include "engine/errors.h"

namespace ringlet {

void require_gradient(Tensor& tensor) {
  tensor.gradient = std::make_shared<Gradient>(Gradient{.shape = tensor.shape(), .type = tensor.type()});
}

void RankSum::operator()(View values) const {
  if (!values || values.type != DType::f32) throw bad_input("sum_over_ranks: needs a view of f32 values");
  if (add) add(values);
}

Slot Backward::slot(size_t index, DType type) const {
  Gradient* gradient = inputs_.at(index).get();
  if (gradient == nullptr) return unwanted_;
  if (gradient->type != type) {
    throw bad_input("under bf16, weights and biases must be parameters and other inputs must not: see the tensor {}",
                    to_string(gradient->shape));
  }
  if (!gradient->value) gradient->value = Tensor(pool_, gradient->shape, type);
  return {gradient->value.view(), std::exchange(gradient->written, true) ? Write::accumulate : Write::overwrite};
}

// lab: tape
void Tape::record(const std::vector<Tensor>& inputs, Tensor& output, Closure closure) {
  Gradients gradients;
  bool wanted = false;
  for (const Tensor& input : inputs) {
    gradients.push_back(input.gradient);
    if (!input.gradient) continue;
    ++input.gradient->uses;
    wanted = true;
  }
  if (!wanted) return;
  require_gradient(output);
  entries_.push_back({std::move(gradients), output.gradient, std::move(closure)});
}

void Tape::replay(Pool& pool) {
  while (!entries_.empty()) {
    const Entry entry = std::move(entries_.back());  // It takes the activations that it captured with it.
    entries_.pop_back();

    // An output that did not lead to the loss has no gradient to pass on.
    const Tensor dy = std::exchange(entry.output->value, {});
    if (std::exchange(entry.output->written, false)) entry.closure(Backward(pool, entry.inputs, dy));

    for (const auto& input : entry.inputs) {
      if (!input) continue;
      --input->uses;
      if (input->uses == 0 && input->on_ready) input->on_ready();
    }
  }
}
// end of lab

// Last to first, since an entry that goes lets go of its inputs.
void Tape::prune() {
  for (auto entry = entries_.end(); entry != entries_.begin();) {
    if ((--entry)->output.use_count() > 1) continue;
    for (const auto& input : entry->inputs) {
      if (input) --input->uses;
    }
    entry = entries_.erase(entry);
  }
}

}  // namespace ringlet
