// The mean squared error. A row is one number, so a batch is a few kilobytes, and a launch costs more than the work:
// a single block makes the sum.
#include <cmath>

#include "kernels/cuda/common/reduce.cuh"

namespace ringlet::cuda {
namespace {

// loss = sum of (outputs - targets)^2 / samples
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

}  // namespace

void mse_forward(const Device& device, const Mse& batch, View loss, Metrics* metrics) {
  choose_element(batch.outputs, [&]<class P>(P) {
    launch_kernel(device, "mse_forward", mse_forward_kernel<P>, 1, kBlockThreads, 0, batch.outputs, batch.targets,
                  batch.state, loss, metrics);
  });
}

void mse_backward(const Device& device, const Mse& batch, View dloss, Slot doutputs) {
  choose_element(batch.outputs, [&]<class P>(P) {
    launch_per_packet(device, "mse_backward", batch.outputs, mse_backward_kernel<P>, batch.outputs, batch.targets,
                      batch.state, dloss.row(), doutputs);
  });
}

}  // namespace ringlet::cuda
