// Softmax and cross-entropy in one, with a warp for each row of logits. Probabilities are never stored: backward finds
// them again, which costs less than the memory traffic would.
#include <cmath>

#include "kernels/cuda/reduce.cuh"

namespace ringlet::cuda {
namespace {

using Labels = MatrixOf<int32_t>;

struct alignas(8) RowScore {
  float loss;
  int16_t correct;
  int16_t counted;
};

// log softmax(x) = x - largest - log_sum. Subtracting the largest logit keeps exp() from overflowing.
struct Softmax {
  float largest;
  int argmax;
  float log_sum;

  __device__ float log_probability(float logit) const { return logit - largest - log_sum; }
};

__device__ int lane() { return threadIdx.x % kWarpSize; }
__device__ int row_of_warp() { return blockIdx.x * kBlockWarps + threadIdx.x / kWarpSize; }

// The whole warp calls this, and every lane gets the result.
__device__ Softmax softmax_of_row(const Matrix& logits, int row) {
  float largest = -INFINITY;
  int argmax = 0;
  const auto consider = [&](float logit, int col) {
    if (logit > largest || (logit == largest && col < argmax)) {
      largest = logit;
      argmax = col;
    }
  };
  for (int col = lane(); col < logits.cols; col += kWarpSize) consider(*logits.at(row, col), col);
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    const float logit = __shfl_xor_sync(kAllLanes, largest, distance);
    consider(logit, __shfl_xor_sync(kAllLanes, argmax, distance));
  }

  float sum = 0;
  for (int col = lane(); col < logits.cols; col += kWarpSize) sum += expf(*logits.at(row, col) - largest);
  return {largest, argmax, logf(warp_sum(sum))};
}

__global__ void score_rows_kernel(Matrix logits, Labels labels, RowScore* scores) {
  const int row = row_of_warp();
  if (row >= logits.rows) return;
  const int label = *labels.at(row, 0);
  RowScore score{};
  if (label != kNoLabel) {
    const Softmax softmax = softmax_of_row(logits, row);
    score = {-softmax.log_probability(*logits.at(row, label)), softmax.argmax == label, 1};
  }
  if (lane() == 0) scores[row] = score;
}

// One block, so that a single thread updates the metrics.
__global__ void sum_scores_kernel(const RowScore* scores, int rows, const StepState* state, Matrix loss,
                                  Metrics* metrics) {
  double sum = 0;
  int correct = 0;
  int counted = 0;
  for (int row = threadIdx.x; row < rows; row += kBlockThreads) {
    const RowScore score = scores[row];
    sum += score.loss;
    correct += score.correct;
    counted += score.counted;
  }
  sum = block_sum(sum);
  correct = block_sum(correct);
  counted = block_sum(counted);
  if (threadIdx.x != 0) return;

  loss.store(0, 0, {static_cast<float>(sum) / state->samples});
  metrics->loss += sum;
  metrics->correct += correct;
  metrics->count += counted;
  if (!isfinite(sum) && metrics->diverged_at == 0) metrics->diverged_at = state->step;
}

// dlogits = (softmax(logits) - one_hot(label)) dloss / samples
__global__ void cross_entropy_backward_kernel(Matrix logits, Labels labels, const StepState* state, const float* dloss,
                                              Matrix dlogits) {
  const int row = row_of_warp();
  if (row >= logits.rows) return;
  const int label = *labels.at(row, 0);
  const Softmax softmax = softmax_of_row(logits, row);
  const float scale = *dloss / state->samples;
  for (int col = lane() * kQuad; col < dlogits.pitch; col += kWarpSize * kQuad) {
    Quad gradient{};
    if (label != kNoLabel) {
      const Quad logit = logits.load(row, col);
      for (int i = 0; i < kQuad; ++i) {
        gradient[i] = (expf(softmax.log_probability(logit[i])) - (col + i == label ? 1.0F : 0.0F)) * scale;
      }
    }
    dlogits.store(row, col, gradient);
  }
}

}  // namespace

int64_t cross_entropy_bytes(View logits) { return logits.rows * static_cast<int64_t>(sizeof(RowScore)); }

void cross_entropy_forward(const Device& device, const CrossEntropy& batch, View loss, Metrics* metrics,
                           void* workspace) {
  auto* const scores = static_cast<RowScore*>(workspace);
  const int64_t rows = batch.logits.rows;
  score_rows_kernel<<<ceil_div(rows, kBlockWarps), kBlockThreads, 0, device.stream>>>(batch.logits, batch.labels,
                                                                                      scores);
  check_launch("score_rows");
  sum_scores_kernel<<<1, kBlockThreads, 0, device.stream>>>(scores, rows, batch.state, loss, metrics);
  check_launch("sum_scores");
}

void cross_entropy_backward(const Device& device, const CrossEntropy& batch, View dloss, Slot dlogits) {
  cross_entropy_backward_kernel<<<ceil_div(batch.logits.rows, kBlockWarps), kBlockThreads, 0, device.stream>>>(
      batch.logits, batch.labels, batch.state, dloss.row(), dlogits);
  check_launch("cross_entropy_backward");
}

}  // namespace ringlet::cuda
