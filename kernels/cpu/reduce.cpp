// Sums. Threads take blocks of a fixed size, and the blocks' results are then added in order.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

// The sum of term(tag, i) over [0, count), for a term that gives a vector.
template <class Term>
HWY_INLINE float sum_vectors(int64_t count, const Term& term) {
  const Floats tag;
  auto sums = Zero(tag);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = Add(sums, term(tag, i));
  float sum = GetLane(SumOfLanes(tag, sums));
  for (; i < count; ++i) sum += GetLane(term(CappedTag<float, 1>(), i));
  return sum;
}

void sum_rows(View x, float* sums, bool accumulate) {
  if (!accumulate) std::fill_n(sums, x.pitch, 0.0F);
  for (int64_t row = 0; row < x.rows; ++row) {
    for_vectors(x.pitch,
                [&](auto tag, int64_t i) HWY_ATTR { store_or_add(LoadU(tag, x.row(row) + i), tag, sums + i, true); });
  }
}

float sum_squares_range(const float* x, int64_t count) {
  return sum_vectors(count, [&](auto tag, int64_t i) HWY_ATTR { return Mul(LoadU(tag, x + i), LoadU(tag, x + i)); });
}

// exp(logit - largest), which cannot overflow. Highway's Exp would turn a NaN into zero.
template <class Tag>
HWY_INLINE Vec<Tag> shifted_exp(Tag tag, const float* logits, float largest) {
  const auto shifted = Sub(LoadU(tag, logits), Set(tag, largest));
  return IfThenElse(IsNaN(shifted), shifted, Exp(tag, shifted));
}

float sum_of_exps(const float* logits, int64_t classes, float largest) {
  return sum_vectors(classes, [&](auto tag, int64_t i) HWY_ATTR { return shifted_exp(tag, logits + i, largest); });
}

// dlogits += (softmax(logits) - one_hot(label)) scale
void cross_entropy_row_backward(const float* logits, int64_t classes, int32_t label, float scale, float* dlogits) {
  const float largest = *std::max_element(logits, logits + classes);
  const float sum = sum_of_exps(logits, classes, largest);
  for_vectors(classes, [&](auto tag, int64_t i) HWY_ATTR {
    const auto one_hot =
        IfThenElseZero(Eq(Iota(tag, static_cast<float>(i)), Set(tag, static_cast<float>(label))), Set(tag, 1.0F));
    const auto softmax = Div(shifted_exp(tag, logits + i, largest), Set(tag, sum));
    store_or_add(Mul(Sub(softmax, one_hot), Set(tag, scale)), tag, dlogits + i, true);
  });
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(sum_rows);
HWY_EXPORT(sum_squares_range);
HWY_EXPORT(sum_of_exps);
HWY_EXPORT(cross_entropy_row_backward);

namespace {

constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockFloats = 4096;

}  // namespace

int64_t CpuBackend::reduction_bytes(View x) const {
  return size_of(DType::f32) * std::max(ceil_div(x.rows, kBlockRows) * x.pitch, ceil_div(x.stored(), kBlockFloats));
}

void CpuBackend::column_sums(View x, Slot sums, void* workspace) {
  const View blocks{workspace, DType::f32, ceil_div(x.rows, kBlockRows), x.cols, x.pitch};
  threads_.run(blocks.rows, [&](int64_t i) {
    const int64_t first = i * kBlockRows;
    HWY_DYNAMIC_DISPATCH(sum_rows)(x.some_rows(first, std::min(kBlockRows, x.rows - first)), blocks.row(i), false);
  });
  HWY_DYNAMIC_DISPATCH(sum_rows)(blocks, sums.view.row(), sums.accumulates());
}

void CpuBackend::sum_squares(View x, Slot sum, void* workspace) {
  auto* blocks = static_cast<float*>(workspace);
  const int64_t count = ceil_div(x.stored(), kBlockFloats);
  threads_.run(count, [&](int64_t i) {
    const int64_t first = i * kBlockFloats;
    blocks[i] = HWY_DYNAMIC_DISPATCH(sum_squares_range)(x.row() + first, std::min(kBlockFloats, x.stored() - first));
  });
  *sum.view.row() =
      static_cast<float>(std::accumulate(blocks, blocks + count, sum.accumulates() ? double{*sum.view.row()} : 0.0));
}

// On one thread: a batch's logits are few beside the layer that made them.
void CpuBackend::cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* /*workspace*/) {
  double sum = 0;
  for (int64_t i = 0; i < batch.logits.rows; ++i) {
    const int32_t label = *batch.labels.row<int32_t>(i);
    if (label == kNoLabel) continue;
    const float* logits = batch.logits.row(i);
    const float* largest = std::max_element(logits, logits + batch.logits.cols);
    sum +=
        std::log(HWY_DYNAMIC_DISPATCH(sum_of_exps)(logits, batch.logits.cols, *largest)) + (*largest - logits[label]);
    metrics->correct += largest == logits + label ? 1 : 0;
    metrics->count += 1;
  }
  record_loss(sum, *batch.state, loss, *metrics);
}

void CpuBackend::cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) {
  const float scale = *dloss.row() / static_cast<float>(batch.state->samples);
  if (!dlogits.accumulates()) zero(dlogits.view);  // The padding, and the rows without a label.
  threads_.split(batch.logits.rows, batch.logits.cols, [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) {
      const int32_t label = *batch.labels.row<int32_t>(i);
      if (label == kNoLabel) continue;
      HWY_DYNAMIC_DISPATCH(cross_entropy_row_backward)(batch.logits.row(i), batch.logits.cols, label, scale,
                                                       dlogits.view.row(i));
    }
  });
}

// A row is one number: too little for vectors or threads to matter.
void CpuBackend::mse_forward(const Mse& batch, View loss, Metrics* metrics) {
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

void CpuBackend::mse_backward(const Mse& batch, View dloss, Slot doutputs) {
  const float scale = 2 * *dloss.row() / static_cast<float>(batch.state->samples);
  if (!doutputs.accumulates()) zero(doutputs.view);
  for (int64_t i = 0; i < batch.outputs.rows; ++i) {
    const float target = *batch.targets.row(i);
    if (!std::isnan(target)) *doutputs.view.row(i) += (*batch.outputs.row(i) - target) * scale;
  }
}

}  // namespace ringlet
#endif
