#include <cmath>

#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

int64_t argmax(View logits, int64_t i) {
  int64_t best = 0;
  for (int64_t j = 1; j < logits.cols; ++j) best = at(logits, i, j) > at(logits, i, best) ? j : best;
  return best;
}

// Subtracting the largest logit changes nothing but keeps exp() from overflowing.
double log_softmax(View logits, int64_t i, int64_t j) {
  const double largest = at(logits, i, argmax(logits, i));
  const double sum = sum_over(logits.cols, [&](int64_t k) { return std::exp(at(logits, i, k) - largest); });
  return at(logits, i, j) - largest - std::log(sum);
}

double target(const CrossEntropy& batch, int32_t label, int64_t j) {
  return (j == label ? 1.0 - batch.smoothing : 0) + double{batch.smoothing} / static_cast<double>(batch.logits.cols);
}

struct ReferenceLoss final : LossKernels {
  int64_t workspace_bytes(View /*logits*/) const override { return 0; }

  void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* /*workspace*/) override {
    double sum = 0;
    for (int64_t i = 0; i < batch.logits.rows; ++i) {
      const int32_t label = *batch.labels.row<int32_t>(i);
      if (label == kNoLabel) continue;
      sum -= sum_over(batch.logits.cols, [&](int64_t j) {
        return target(batch, label, j) > 0 ? target(batch, label, j) * log_softmax(batch.logits, i, j) : 0;
      });
      metrics->correct += argmax(batch.logits, i) == label ? 1 : 0;
      metrics->count += 1;
    }
    record_loss(sum, *batch.state, loss, *metrics);
  }

  // dlogits = (softmax(logits) - target) dloss / samples
  void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) override {
    const double scale = at(dloss, 0, 0) / static_cast<double>(batch.state->samples);
    define(dlogits, [&](int64_t i, int64_t j) {
      const int32_t label = *batch.labels.row<int32_t>(i);
      return label == kNoLabel ? 0 : (std::exp(log_softmax(batch.logits, i, j)) - target(batch, label, j)) * scale;
    });
  }

  void mse_forward(const Mse& batch, View loss, Metrics* metrics) override {
    double sum = 0;
    for (int64_t i = 0; i < batch.outputs.rows; ++i) {
      if (std::isnan(at(batch.targets, i, 0))) continue;
      sum += std::pow(at(batch.outputs, i, 0) - at(batch.targets, i, 0), 2);
      metrics->count += 1;
    }
    record_loss(sum, *batch.state, loss, *metrics);
  }

  // doutputs = 2 (outputs - targets) dloss / samples
  void mse_backward(const Mse& batch, View dloss, Slot doutputs) override {
    const double scale = at(dloss, 0, 0) / static_cast<double>(batch.state->samples);
    define(doutputs, [&](int64_t i, int64_t) {
      const double target = at(batch.targets, i, 0);
      return std::isnan(target) ? 0 : 2 * (at(batch.outputs, i, 0) - target) * scale;
    });
  }
};

}  // namespace

std::unique_ptr<LossKernels> loss_kernels() { return std::make_unique<ReferenceLoss>(); }

}  // namespace ringlet::reference
