// Softmax and cross-entropy in one. A row of logits belongs to a team of neighbouring lanes, one for each packet up to
// a whole warp, so a batch with few classes fits in a single block. Probabilities are never stored: backward finds
// them again, which costs less than the memory traffic would.
#include <bit>
#include <cmath>

#include "kernels/cuda/common/arrival.cuh"
#include "kernels/cuda/common/reduce.cuh"
#include "kernels/loss.h"

namespace ringlet::cuda {
namespace {

// log softmax(x) = x - largest - log_sum. Subtracting the largest logit keeps exp() from overflowing.
struct Softmax {
  float largest;
  int argmax;
  float log_sum;
  float labelled;  // The logit of the label.

  __device__ float log_probability(float logit) const { return logit - largest - log_sum; }
};

template <class P>
struct Batch {
  Matrix<P> logits;
  Scalars<int32_t> labels;
  int team;  // Lanes for each row: a power of two.
  float smoothing;
  float spread;

  explicit Batch(const CrossEntropy& batch)
      : logits(batch.logits),
        labels(batch.labels),
        team(std::min<int>(std::bit_ceil<unsigned>(logits.pitch / P::kSize), kWarpSize)),
        smoothing(batch.smoothing),
        spread(batch.spread()) {}

  unsigned blocks() const { return ceil_div(logits.rows, kBlockThreads / team); }

  __device__ int row() const { return blockIdx.x * (kBlockThreads / team) + threadIdx.x / team; }
  __device__ int first_col() const { return threadIdx.x % team * P::kSize; }
  __device__ int col_step() const { return team * P::kSize; }
  __device__ int label() const { return row() < logits.rows ? labels.read(row(), 0)[0] : kNoLabel; }

  // The probability that a class should have: without smoothing, 1 for the label and else 0.
  __device__ float target(int col, int label) const { return (col == label ? 1 - smoothing : 0) + spread; }

  // What smoothing adds to a row's loss. The whole warp calls this.
  __device__ float smoothing_loss(float labelled) const {
    float sum = 0;
#pragma unroll 1
    for (int col = first_col(); col < logits.cols && row() < logits.rows; col += col_step()) {
      for (const float logit : logits.load(row(), col).values) sum += logit;
    }
    return smoothing * labelled - spread * warp_sum(sum, team);
  }

  // lab: softmax
  // Calls visit(logit, col) for this lane's share of its row.
  template <class Visit>
  __device__ void for_each_logit(Visit visit) const {
    if (row() >= logits.rows) return;
#pragma unroll 2
    for (int col = first_col(); col < logits.cols; col += col_step()) {
      const Floats<P> values = logits.load(row(), col);
      for (int i = 0; i < P::kSize; ++i) {
        if (col + i < logits.cols) visit(values[i], col + i);
      }
    }
  }

  // The whole warp calls this, and every lane gets the result for its row.
  __device__ Softmax softmax(int label) const {
    float largest = -INFINITY;
    int argmax = 0;
    const auto consider = [&](float logit, int col) {
      if (logit > largest || (logit == largest && col < argmax)) {
        largest = logit;
        argmax = col;
      }
    };
    for_each_logit(consider);
    for (int distance = team / 2; distance > 0; distance /= 2) {
      const float logit = __shfl_xor_sync(kAllLanes, largest, distance);
      consider(logit, __shfl_xor_sync(kAllLanes, argmax, distance));
    }

    float sum = 0;
    float labelled = 0;
    for_each_logit([&](float logit, int col) {
      sum += expf(logit - largest);
      if (col == label) labelled = logit;
    });
    return {largest, argmax, logf(warp_sum(sum, team)), warp_sum(labelled, team)};
  }
  // end of lab
};

struct Score {
  double loss;
  int correct;
  int counted;

  __device__ Score summed_over_block() const { return {block_sum(loss), block_sum(correct), block_sum(counted)}; }
};

// The last block to finish adds up the scores of all, so a single thread updates the metrics.
template <class P>
__global__ void cross_entropy_forward_kernel(Batch<P> batch, const StepState* state, Score* block_scores,
                                             unsigned* counter, Scalars<float> loss, Metrics* metrics) {
  follow_previous_kernel();
  const int label = batch.label();
  const Softmax softmax = batch.softmax(label);
  const float smoothed = batch.smoothing > 0 ? batch.smoothing_loss(softmax.labelled) : 0;
  Score score{};
  if (label != kNoLabel && batch.first_col() == 0) {
    score = {smoothed - softmax.log_probability(softmax.labelled), softmax.argmax == label, 1};
  }
  score = score.summed_over_block();

  if (gridDim.x > 1) {
    if (threadIdx.x == 0) block_scores[blockIdx.x] = score;
    if (!arrives_last(counter, gridDim.x)) return;
    score = {};
#pragma unroll 1
    for (unsigned block = threadIdx.x; block < gridDim.x; block += kBlockThreads) {
      score.loss += __ldcg(&block_scores[block].loss);
      score.correct += __ldcg(&block_scores[block].correct);
      score.counted += __ldcg(&block_scores[block].counted);
    }
    score = score.summed_over_block();
  }
  if (threadIdx.x != 0) return;

  loss.store(0, 0, {static_cast<float>(score.loss) / state->samples});
  metrics->loss += score.loss;
  metrics->correct += score.correct;
  metrics->count += score.counted;
  if (!isfinite(score.loss) && metrics->diverged_at == 0) metrics->diverged_at = state->step;
}

// lab: softmax
// dlogits = (softmax(logits) - target) dloss / samples
template <class P>
__global__ void cross_entropy_backward_kernel(Batch<P> batch, const StepState* state, const float* dloss,
                                              Matrix<P> dlogits) {
  follow_previous_kernel();
  const int label = batch.label();
  const Softmax softmax = batch.softmax(label);
  const int row = batch.row();
  if (row >= dlogits.rows) return;
  const float scale = *dloss / state->samples;
#pragma unroll 1
  for (int col = batch.first_col(); col < dlogits.pitch; col += batch.col_step()) {
    Floats<P> gradient{};
    if (label != kNoLabel) {
      const Floats<P> logit = batch.logits.load(row, col);
      for (int i = 0; i < P::kSize; ++i) {
        gradient[i] = (expf(softmax.log_probability(logit[i])) - batch.target(col + i, label)) * scale;
      }
    }
    dlogits.store(row, col, gradient);
  }
}
// end of lab

// loss = sum of (outputs - targets)^2 / samples
// A row is one number, so a batch is a few kilobytes, and a launch costs more than the work: one block makes the sum.
template <class P>
__global__ void mse_forward_kernel(Matrix<P> outputs, Scalars<float> targets, const StepState* state,
                                   Scalars<float> loss, Metrics* metrics) {
  follow_previous_kernel();
  double sum = 0;
  int counted = 0;
#pragma unroll 1
  for (int row = threadIdx.x; row < outputs.rows; row += kBlockThreads) {
    const float target = targets.load(row, 0)[0];
    const double error = outputs.load(row, 0)[0] - target;
    if (isnan(target)) continue;
    sum += error * error;
    counted += 1;
  }
  sum = block_sum(sum);
  counted = block_sum(counted);
  if (threadIdx.x != 0) return;

  const auto rounded = static_cast<float>(sum);
  loss.store(0, 0, {rounded / state->samples});
  metrics->loss += sum;
  metrics->count += counted;
  if (!isfinite(rounded) && metrics->diverged_at == 0) metrics->diverged_at = state->step;
}

// doutputs = 2 (outputs - targets) dloss / samples
template <class P>
__global__ void mse_backward_kernel(Grid<P> grid, Matrix<P> outputs, Scalars<float> targets, const StepState* state,
                                    const float* dloss, Matrix<P> doutputs) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const float target = targets.load(row, 0)[0];
  const float error = outputs.load(row, col)[0] - target;
  doutputs.store(row, col, {isnan(target) ? 0.0F : 2 * error * (*dloss / state->samples)});
}

// Calls launch(P{}) with a packet of one element of the view's type.
template <class Launch>
void choose_element(View view, Launch launch) {
  if (view.type == DType::bf16) return launch(Packet<__nv_bfloat16, 1>{});
  launch(Packet<float, 1>{});
}

struct CudaLoss final : OnDevice<LossKernels> {
  using OnDevice::OnDevice;

  // There are the most blocks when a team is a whole warp.
  int64_t workspace_bytes(View logits) const override {
    return ceil_div(logits.rows, kBlockWarps) * int64_t{sizeof(Score)};
  }

  void cross_entropy_forward(const CrossEntropy& batch, View loss, Metrics* metrics, void* workspace) override {
    choose_packet({batch.logits}, [&]<class P>(P) {
      const Batch<P> rows(batch);
      launch_kernel(device_, "cross_entropy_forward", cross_entropy_forward_kernel<P>, rows.blocks(), kBlockThreads, 0,
                    rows, batch.state, static_cast<Score*>(workspace), device_.counters, loss, metrics);
    });
  }

  void cross_entropy_backward(const CrossEntropy& batch, View dloss, Slot dlogits) override {
    choose_packet({batch.logits, dlogits.view}, [&]<class P>(P) {
      const Batch<P> rows(batch);
      launch_kernel(device_, "cross_entropy_backward", cross_entropy_backward_kernel<P>, rows.blocks(), kBlockThreads,
                    0, rows, batch.state, dloss.row(), dlogits);
    });
  }

  void mse_forward(const Mse& batch, View loss, Metrics* metrics) override {
    choose_element(batch.outputs, [&]<class P>(P) {
      launch_kernel(device_, "mse_forward", mse_forward_kernel<P>, 1, kBlockThreads, 0, batch.outputs, batch.targets,
                    batch.state, loss, metrics);
    });
  }

  void mse_backward(const Mse& batch, View dloss, Slot doutputs) override {
    choose_element(batch.outputs, [&]<class P>(P) {
      launch_per_packet(device_, "mse_backward", batch.outputs, mse_backward_kernel<P>, batch.outputs, batch.targets,
                        batch.state, dloss.row(), doutputs);
    });
  }
};

}  // namespace

std::unique_ptr<LossKernels> loss_kernels(const Device& device) { return std::make_unique<CudaLoss>(device); }

}  // namespace ringlet::cuda
