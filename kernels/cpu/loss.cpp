// Losses, with a row of logits as vectors.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/cpu/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loss.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

// exp(logit - largest), which cannot overflow. Highway's Exp would turn a NaN into zero.
template <class Tag>
HWY_INLINE Vec<Tag> shifted_exp(Tag tag, const float* logits, float largest) {
  const auto shifted = Sub(LoadU(tag, logits), Set(tag, largest));
  return IfThenElse(IsNaN(shifted), shifted, Exp(tag, shifted));
}

float sum_of_exps(const float* logits, int64_t classes, float largest) {
  return sum_vectors(classes, [&](auto tag, int64_t i) HWY_ATTR { return shifted_exp(tag, logits + i, largest); });
}

// dlogits += (softmax(logits) - target) scale
void cross_entropy_row_backward(const CrossEntropy& batch, int64_t row, float scale, float* dlogits) {
  const float* logits = batch.logits.row(row);
  const int64_t classes = batch.logits.cols;
  const auto label = static_cast<float>(*batch.labels.row<int32_t>(row));
  const float largest = *std::max_element(logits, logits + classes);
  const float sum = sum_of_exps(logits, classes, largest);
  for_vectors(classes, [&](auto tag, int64_t i) HWY_ATTR {
    const auto is_label = Eq(Iota(tag, static_cast<float>(i)), Set(tag, label));
    const auto target = Add(IfThenElseZero(is_label, Set(tag, 1 - batch.smoothing)), Set(tag, batch.spread()));
    const auto softmax = Div(shifted_exp(tag, logits + i, largest), Set(tag, sum));
    store_or_add(Mul(Sub(softmax, target), Set(tag, scale)), tag, dlogits + i, true);
  });
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(sum_of_exps);
HWY_EXPORT(cross_entropy_row_backward);

namespace {

struct CpuLoss final : OnThreads<LossKernels> {
  using OnThreads::OnThreads;

  int64_t workspace_bytes(View /*logits*/) const override { return 0; }

  // On one thread: a batch's logits are few beside the layer that made them.
  void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* /*workspace*/) override {
    double sum = 0;
    for (int64_t i = 0; i < batch.logits.rows; ++i) {
      const int32_t label = *batch.labels.row<int32_t>(i);
      if (label == kNoLabel) continue;
      const float* logits = batch.logits.row(i);
      const float* largest = std::max_element(logits, logits + batch.logits.cols);
      sum +=
          std::log(HWY_DYNAMIC_DISPATCH(sum_of_exps)(logits, batch.logits.cols, *largest)) + (*largest - logits[label]);
      if (batch.smoothing > 0)
        sum += double{batch.smoothing} * logits[label] -
               batch.spread() * std::accumulate(logits, logits + batch.logits.cols, 0.0);
      metrics->correct += largest == logits + label ? 1 : 0;
      metrics->count += 1;
    }
    record_loss(sum, *batch.state, loss, *metrics);
  }

  void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) override {
    const float scale = *dloss.row() / static_cast<float>(batch.state->samples);
    if (!dlogits.accumulates())
      std::memset(dlogits.view.data, 0, dlogits.view.bytes());  // The padding, and the rows without a label.
    threads_.split(batch.logits.rows, batch.logits.cols, [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i) {
        if (*batch.labels.row<int32_t>(i) == kNoLabel) continue;
        HWY_DYNAMIC_DISPATCH(cross_entropy_row_backward)(batch, i, scale, dlogits.view.row(i));
      }
    });
  }

  // A row is one number: too little for vectors or threads to matter.
  void mse_forward(const Mse& batch, View loss, Metrics* metrics) override {
    double sum = 0;
    for (int64_t i = 0; i < batch.outputs.rows; ++i) {
      const float target = *batch.targets.row(i);
      if (std::isnan(target)) continue;
      const double error = *batch.outputs.row(i) - target;
      sum += error * error;
      metrics->count += 1;
    }
    record_loss(sum, *batch.state, loss, *metrics);
  }

  void mse_backward(const Mse& batch, View dloss, Slot doutputs) override {
    const float scale = 2 * *dloss.row() / static_cast<float>(batch.state->samples);
    if (!doutputs.accumulates()) std::memset(doutputs.view.data, 0, doutputs.view.bytes());
    for (int64_t i = 0; i < batch.outputs.rows; ++i) {
      const float target = *batch.targets.row(i);
      if (!std::isnan(target)) *doutputs.view.row(i) += (*batch.outputs.row(i) - target) * scale;
    }
  }
};

}  // namespace

std::unique_ptr<LossKernels> loss_kernels(Threads threads) { return std::make_unique<CpuLoss>(threads); }

}  // namespace ringlet::cpu
#endif
