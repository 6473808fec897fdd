#pragma once

#include <functional>
#include <vector>

#include "engine/module.h"
#include "kernels/geometry.h"

namespace ringlet {

// Gives a module's parameters their memory and starting values. The trained ones are views into one flat buffer, and
// their gradients into a second, in reverse order of declaration: backward then fills the buffer from its front, and
// any range of it can be sent or updated in one call.
class Parameters {
 public:
  struct Options {
    uint64_t seed = 0;  // The same seed gives the same weights on every rank and device.
    int shards = 1;     // The buffers are padded to divide into this many aligned slices.
  };

  struct Placed {
    Parameter* parameter;
    std::shared_ptr<Gradient> gradient;
    Span range;  // In the flat buffers.
  };

  static constexpr int64_t kSliceAlignment = 16;  // Elements.

  // In a context without a tape there are no flat buffers and no gradients.
  Parameters(Context& cx, Module& module, Options options);

  View weights() const { return weights_.view(); }
  View gradients() const { return gradients_.view(); }
  const std::vector<Placed>& placed() const { return placed_; }  // Front to back.

  // Under bf16 the trained parameters start with a third buffer, behind their Parameter::exact. The optimizer takes it,
  // keeps this rank's part, and lets the rest go back to the device. To load other weights, allocate it again.
  Tensor take_exact();
  void allocate_exact();

 private:
  Pool& pool_;
  Tensor weights_;
  Tensor gradients_;
  Tensor exact_;
  std::vector<Placed> placed_;
};

// Sets a parameter's values, a piece at a time. `values(first, shape)` gives the piece that starts at element `first`.
void assign(const Parameter& parameter, const std::function<std::vector<float>(int64_t, const Shape&)>& values);

// Visits a tensor a few megabytes at a time, cut along its first dimension, so that no host copy of the whole is
// needed. `first` counts the elements before the piece.
void for_each_piece(const Tensor& tensor, const std::function<void(const Tensor& piece, int64_t first)>& visit);

}  // namespace ringlet
