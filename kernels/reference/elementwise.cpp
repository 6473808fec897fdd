#include "kernels/random.h"
#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

struct ReferenceElementwise final : ElementwiseKernels {
  void convert(View x, View y) override {
    define(overwrite(y), [&](int64_t i, int64_t j) { return at(x, i, j); });
  }

  void add(View a, View b, View sum) override {
    define(overwrite(sum), [&](int64_t i, int64_t j) { return at(a, i, j) + at(b, i, j); });
  }

  void bias_act(View x, View bias, Act act, View y) override {
    define(overwrite(y),
           [&](int64_t i, int64_t j) { return activate(act, at(x, i, j) + (bias ? at(bias, 0, j) : 0)); });
  }

  void relu_backward(View y, View dy, Slot dx) override {
    define(dx, [&](int64_t i, int64_t j) { return at(y, i, j) <= 0 ? 0 : at(dy, i, j); });
  }

  void dropout(const Dropout& dropout, const StepState* state, View x, Slot y) override {
    const int64_t rows_per_sample = x.rows / dropout.samples;
    define(y, [&](int64_t i, int64_t j) {
      const int64_t element = i % rows_per_sample * x.cols + j;
      const RandomWords words = dropout_bits(dropout, *state, i / rows_per_sample, element / 4);
      return at(x, i, j) * dropout_factor(dropout, words[element % 4]);
    });
  }
};

}  // namespace

std::unique_ptr<ElementwiseKernels> elementwise_kernels() { return std::make_unique<ReferenceElementwise>(); }

}  // namespace ringlet::reference
