// SGD and Adam in one pass each, clipping included. Bound by memory traffic: Adam reads 16 bytes for each weight and
// writes 12, or 14 with a working copy in bf16. They run beside the backward pass, so they should leave it the
// multiprocessors' time all the same. The formulas are in kernels/optimizer.h.
#include <cmath>

#include "kernels/cuda/common/streaming.cuh"
#include "kernels/optimizer.h"

namespace ringlet::cuda {
namespace {

// The weights of an Update, and who takes which. A thread takes several packets in turn, so that it works out the
// step's factors once for all of them; but only where that leaves blocks enough to fill the GPU.
template <class P>
class Weights {
 public:
  Weights(const Device& device, const Update& update)
      : master_(update.weights), working_(update.working), gradients_(update.gradients) {
    const int64_t rounds = master_.pitch / (int64_t{kRound} * kBlocksPerMultiprocessor * device.multiprocessors);
    per_block_ = kRound * std::clamp<int64_t>(rounds, 1, kMostRounds);
  }

  unsigned blocks() const { return ceil_div(master_.pitch, per_block_); }

  // Calls change(weights, gradients, col) for each of this thread's packets, and stores the weights that it returns.
  template <class Change>
  __device__ void update(Change change) const {
    const int begin = blockIdx.x * per_block_;
    const int end = min(begin + per_block_, master_.pitch);
#pragma unroll 1
    for (int col = begin + threadIdx.x * P::kSize; col < end; col += kRound) {
      const P weight = change(master_.read(0, col), gradients_.read(0, col), col);
      master_.write(0, col, weight);
      if (working_) working_.write(0, col, narrowed<Like<__nv_bfloat16, P>>(weight));
    }
  }

 private:
  static constexpr int kRound = kBlockThreads * P::kSize;
  static constexpr int kMostRounds = 16;

  Matrix<P> master_;
  Matrix<Like<__nv_bfloat16, P>> working_;  // Optional.
  Matrix<P> gradients_;
  int per_block_;
};

// What the gradients are multiplied by.
__device__ float clip_factor(const Update& update) {
  if (update.squared_norm == nullptr) return 1;
  return fminf(1, update.max_norm / (sqrtf(*update.squared_norm) + 1e-6F));
}

template <class P>
__global__ void sgd_kernel(Sgd sgd, Update update, Weights<P> weights, Matrix<P> velocities) {
  follow_previous_kernel();
  const float clip = clip_factor(update);
  const float rate = update.rate();
  weights.update([&](P weight, P gradient, int col) {
    P velocity = velocities ? velocities.read(0, col) : P{};
    for (int i = 0; i < P::kSize; ++i) {
      const float g = clip * gradient[i] + sgd.weight_decay * weight[i];
      velocity[i] = sgd.momentum * velocity[i] + g;
      weight[i] -= rate * (sgd.nesterov ? g + sgd.momentum * velocity[i] : velocity[i]);
    }
    if (velocities) velocities.write(0, col, velocity);
    return weight;
  });
}

// One of Adam's two moving averages. As a float, a beta of 0.999 would put 1 - beta off by one part in 10^5, so the
// host derives what is needed in double.
class MovingAverage {
 public:
  explicit MovingAverage(double beta) : keep_(beta), take_(1 - beta), log_beta_(std::log(beta)) {}

  __device__ float next(float average, float value) const { return keep_ * average + take_ * value; }

  // 1 - beta^step, without the cancellation of the first steps.
  __device__ float bias_correction(int64_t step) const { return -expm1f(step * log_beta_); }

 private:
  float keep_;
  float take_;
  float log_beta_;
};

// This and __fdividef() may be off in the last two bits. Rounding correctly would double the kernel's arithmetic.
__device__ float quick_root(float x) {
  float root = 0;
  asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(x));
  return root;
}

template <class P>
__global__ void adam_kernel(Adam adam, MovingAverage first, MovingAverage second, Update update, Weights<P> weights,
                            Matrix<P> means, Matrix<P> squares) {
  follow_previous_kernel();
  const float clip = clip_factor(update);
  const float rate = update.rate();
  const float step_size = rate / first.bias_correction(update.state->step);
  const float unbias_root = rsqrtf(second.bias_correction(update.state->step));
  const float gradient_decay = adam.decoupled ? 0 : adam.weight_decay;
  const float weight_change = adam.decoupled ? -rate * adam.weight_decay : 0;
  weights.update([&](P weight, P gradient, int col) {
    P m = means.read(0, col);
    P v = squares.read(0, col);
    for (int i = 0; i < P::kSize; ++i) {
      const float g = clip * gradient[i] + gradient_decay * weight[i];
      m[i] = first.next(m[i], g);
      v[i] = second.next(v[i], g * g);
      const float direction = __fdividef(m[i], quick_root(v[i]) * unbias_root + adam.epsilon);
      weight[i] = fmaf(-step_size, direction, fmaf(weight_change, weight[i], weight[i]));
    }
    means.write(0, col, m);
    squares.write(0, col, v);
    return weight;
  });
}

struct CudaOptimizer final : OnDevice<OptimizerKernels> {
  using OnDevice::OnDevice;

  void sgd(const Sgd& sgd, const Update& update, View velocity) override {
    choose_width<float>({update.weights, update.gradients, update.working, velocity}, [&]<class P>(P) {
      const Weights<P> weights(device_, update);
      launch_kernel(device_, "sgd", sgd_kernel<P>, weights.blocks(), kBlockThreads, 0, sgd, update, weights, velocity);
    });
  }

  void adam(const Adam& adam, const Update& update, View m, View v) override {
    choose_width<float>({update.weights, update.gradients, update.working, m, v}, [&]<class P>(P) {
      const Weights<P> weights(device_, update);
      launch_kernel(device_, "adam", adam_kernel<P>, weights.blocks(), kBlockThreads, 0, adam,
                    MovingAverage(adam.beta1), MovingAverage(adam.beta2), update, weights, m, v);
    });
  }
};

}  // namespace

std::unique_ptr<OptimizerKernels> optimizer_kernels(const Device& device) {
  return std::make_unique<CudaOptimizer>(device);
}

}  // namespace ringlet::cuda
