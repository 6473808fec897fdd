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

  // In a context for inference there are no gradients.
  Parameters(Context& cx, Module& module, Options options);

  View weights() const { return weights_.view(); }
  View gradients() const { return gradients_.view(); }
  const std::vector<Placed>& placed() const { return placed_; }  // Front to back.

  // The buffer behind every Parameter::exact, and whether they may be used. Under f32 they always may.
  View exact() const { return exact_.view(); }
  void offer_exact(bool current) const;

 private:
  Tensor weights_;
  Tensor gradients_;
  Tensor exact_;
  std::vector<Placed> placed_;
};

// Parameter::exact, or an error if that is not current.
const Tensor& exact_values(const Parameter& parameter);

// Sets a parameter's values, a piece at a time. `values(first, shape)` gives the piece that starts at element `first`.
void assign(const Parameter& parameter, const std::function<std::vector<float>(int64_t, const Shape&)>& values);

// Visits a tensor a few megabytes at a time, cut along its first dimension, so that no host copy of the whole is
// needed. `first` counts the elements before the piece.
void for_each_piece(const Tensor& tensor, const std::function<void(const Tensor& piece, int64_t first)>& visit);

}  // namespace ringlet
