#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/tape.h"
#include "kernels/step.h"

namespace ringlet {

class Profile;
struct TracedOp;

// Whether dropout drops, and layers with statistics learn them.
enum class Mode { training, evaluation };

// Everything that ops run in. Nothing is global, so several ranks can live in one process.
class Context {
 public:
  // For training: ops are recorded on a tape, and dropout drops.
  explicit Context(std::shared_ptr<Backend> backend);

  // A context on the same memory and ranks, in evaluation mode, with no tape, and with its own step and metrics.
  Context for_inference() const;

  bool training() const { return mode == Mode::training; }
  bool has_tape() const { return tape_ != nullptr; }
  Backend& backend() const { return pool_->backend(); }
  Pool& pool() const { return *pool_; }
  void* stream() const { return pool_->stream(); }

  // With no type given, of the back end's storage type.
  Tensor empty(Shape shape, std::optional<DType> type = std::nullopt) const {
    return {*pool_, std::move(shape), type.value_or(pool_->storage())};
  }
  Tensor zeros(Shape shape, std::optional<DType> type = std::nullopt) const;

  // Tells the kernels about the step to come. Losses, dropout and optimizers need it.
  void begin_step(const StepState& state);
  const StepState* step() const;  // In device memory.

  // Numbers the random ops of a step, so that each draws from a stream of its own.
  uint32_t next_random_op() { return random_ops_++; }

  // Replaces f32 values by their sums over the ranks, in order with the kernels. Every rank must make the same calls,
  // even one whose rows all pad.
  void sum_over_ranks(View values) const { rank_sum(values); }

  // Adds d(loss)/d(tensor) to the gradient of every tensor that wants one, and empties the tape.
  void backward(const Tensor& loss);

  Metrics* metrics() const { return static_cast<Metrics*>(metrics_.get()); }  // In device memory.
  Metrics take_metrics();  // Waits for the device, and starts the sums afresh.

  Mode mode = Mode::training;
  std::optional<float> dropout_rate;  // If set, replaces every dropout's rate.

  // For Ringlet's own use.
  std::vector<TracedOp>* trace = nullptr;  // If set, ops describe themselves here.
  Profile* profile = nullptr;              // If set, ops time themselves here.
  RankSum rank_sum;
  bool guards_slots = false;  // Makes it an error, not a crash, to write to a slot that is not wanted.

 private:
  friend class Module;
  friend class Op;

  Context(std::shared_ptr<Pool> pool, std::unique_ptr<Tape> tape);

  std::shared_ptr<Pool> pool_;
  std::unique_ptr<Tape> tape_;
  std::shared_ptr<void> step_;
  std::shared_ptr<void> metrics_;
  Tensor one_;  // d(loss)/d(loss)
  uint32_t random_ops_ = 0;
  bool has_step_ = false;
};

}  // namespace ringlet
