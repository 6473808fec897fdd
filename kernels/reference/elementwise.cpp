#include "kernels/random.h"
#include "kernels/reference/backend.h"
#include "kernels/reference/formula.h"

namespace ringlet {

using namespace reference;

void ReferenceBackend::convert(View x, View y) {
  define(overwrite(y), [&](int64_t i, int64_t j) { return at(x, i, j); });
}

void ReferenceBackend::add(View a, View b, View sum) {
  define(overwrite(sum), [&](int64_t i, int64_t j) { return at(a, i, j) + at(b, i, j); });
}

void ReferenceBackend::bias_act(View x, View bias, Act act, View y) {
  define(overwrite(y), [&](int64_t i, int64_t j) { return activate(act, at(x, i, j) + (bias ? at(bias, 0, j) : 0)); });
}

void ReferenceBackend::relu_backward(View y, View dy, Slot dx) {
  define(dx, [&](int64_t i, int64_t j) { return at(y, i, j) <= 0 ? 0 : at(dy, i, j); });
}

void ReferenceBackend::dropout(const Dropout& dropout, const StepState* state, View x, Slot y) {
  const int64_t rows_per_sample = x.rows / dropout.samples;
  define(y, [&](int64_t i, int64_t j) {
    const int64_t element = i % rows_per_sample * x.cols + j;
    const RandomWords words = dropout_bits(dropout, *state, i / rows_per_sample, element / 4);
    return at(x, i, j) * dropout_factor(dropout, words[element % 4]);
  });
}

}  // namespace ringlet
