// Reverse-mode differentiation. Each op leaves a closure on the tape, and backward runs them last to first.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/tensor.h"

namespace ringlet {

// The gradient of one tensor, shared by the tensor's copies and by the tape.
struct Gradient {
  Shape shape;
  DType type = DType::f32;  // The tensor's own, but for a parameter always f32.
  Tensor value;             // Allocated when first asked for. A parameter's lies in the flat buffer from the start.
  bool written = false;     // Until then `value` holds nothing, and stands for zero.
  int uses = 0;             // Closures on the tape that have yet to add to it.

  // All that dist/ knows of autograd.
  std::function<void()> on_weights_needed;  // Before an op reads the tensor.
  std::function<void()> on_ready;           // After the last closure that uses the tensor has been enqueued.
};

using Gradients = std::vector<std::shared_ptr<Gradient>>;

// Makes backward leave d(loss)/d(tensor) in tensor.gradient->value.
void require_gradient(Tensor& tensor);

// A rank's place among the others, and how they add up, which dist/ knows.
struct RankSum {
  std::function<void(View)> add;  // Null for a rank that is alone.
  int rank = 0;
  int ranks = 1;

  void operator()(View values) const;
};

// What a closure works with.
class Backward {
 public:
  Backward(Pool& pool, const Gradients& inputs, const Tensor& dy) : pool_(pool), inputs_(inputs), dy_(dy) {}

  Pool& pool() const { return pool_; }
  Backend& backend() const { return pool_.backend(); }
  void* stream() const { return pool_.stream(); }

  // The gradient of the op's output. Read-only.
  View output() const { return dy_.view(); }

  // Where the gradient of the op's input number `index` goes. The first to ask overwrites and later ones accumulate,
  // so fill slots in the order of asking.
  Slot input(size_t index) const { return slot(index, pool_.storage()); }

  // The same for an input that is a weight, a bias or a loss, whose gradient is f32 under any precision.
  Slot f32_input(size_t index) const { return slot(index, DType::f32); }

  void sum_over_ranks(View values) const { rank_sum_(values); }  // As the context's.

 private:
  friend class Op;

  Slot slot(size_t index, DType type) const;

  Pool& pool_;
  const Gradients& inputs_;
  const Tensor& dy_;
  RankSum rank_sum_;
  Slot unwanted_;
};

class Tape {
 public:
  using Closure = std::function<void(const Backward&)>;

  // Does nothing unless an input wants a gradient; then the output does too.
  void record(const std::vector<Tensor>& inputs, Tensor& output, Closure closure);

  // Runs and releases every closure. The gradient to start from must have been written.
  void replay(Pool& pool);

  // Drops the closures whose outputs nothing refers to any more, such as those of a forward pass without a backward.
  void prune();

  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    Gradients inputs;
    std::shared_ptr<Gradient> output;
    Closure closure;
  };

  std::vector<Entry> entries_;
};

}  // namespace ringlet
