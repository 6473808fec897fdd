// SGD and Adam in one pass each, clipping included, with a thread for four weights. Bound by memory traffic: Adam reads
// 16 bytes for each weight and writes 12, or 14 with a working copy in bf16. The formulas are in descriptors.h.
#include <cmath>

#include "kernels/cuda/streaming.cuh"

namespace ringlet::cuda {
namespace {

template <class P>
struct Weights {
  Matrix<P> master;
  Matrix<Like<__nv_bfloat16, P>> working;  // Optional.

  explicit Weights(const Update& update) : master(update.weights), working(update.working) {}

  __device__ void store(int row, int col, Floats<P> values) const {
    master.store(row, col, values);
    if (working) working.store(row, col, values);
  }
};

// What the gradients are multiplied by.
__device__ float clip_factor(const Update& update) {
  if (update.squared_norm == nullptr) return 1;
  return fminf(1, update.max_norm / (sqrtf(*update.squared_norm) + 1e-6F));
}

template <class P>
__global__ void sgd_kernel(Grid<P> grid, Sgd sgd, Update update, Weights<P> weights, Matrix<P> gradients,
                           Matrix<P> velocities) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Floats<P> weight = weights.master.load(row, col);
  const Floats<P> gradient = gradients.load(row, col);
  Floats<P> velocity = velocities ? velocities.load(row, col) : Floats<P>{};
  const float clip = clip_factor(update);
  const float rate = update.state->learning_rate;
  for (int i = 0; i < P::kSize; ++i) {
    velocity[i] = sgd.momentum * velocity[i] + (clip * gradient[i] + sgd.weight_decay * weight[i]);
    weight[i] -= rate * velocity[i];
  }
  weights.store(row, col, weight);
  if (velocities) velocities.store(row, col, velocity);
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

template <class P>
__global__ void adam_kernel(Grid<P> grid, Adam adam, MovingAverage first, MovingAverage second, Update update,
                            Weights<P> weights, Matrix<P> gradients, Matrix<P> means, Matrix<P> squares) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Floats<P> weight = weights.master.load(row, col);
  const Floats<P> gradient = gradients.load(row, col);
  Floats<P> m = means.load(row, col);
  Floats<P> v = squares.load(row, col);

  const float clip = clip_factor(update);
  const float rate = update.state->learning_rate;
  const float step_size = rate / first.bias_correction(update.state->step);
  const float unbias_root = rsqrtf(second.bias_correction(update.state->step));
  for (int i = 0; i < P::kSize; ++i) {
    float g = clip * gradient[i];
    if (adam.decoupled) {
      weight[i] -= rate * adam.weight_decay * weight[i];
    } else {
      g += adam.weight_decay * weight[i];
    }
    m[i] = first.next(m[i], g);
    v[i] = second.next(v[i], g * g);
    weight[i] -= step_size * m[i] / (sqrtf(v[i]) * unbias_root + adam.epsilon);
  }
  weights.store(row, col, weight);
  means.store(row, col, m);
  squares.store(row, col, v);
}

}  // namespace

void sgd(const Device& device, const Sgd& sgd, const Update& update, View velocity) {
  choose_width<float>({update.weights, update.gradients, update.working, velocity}, [&]<class P>(P) {
    launch_per_packet(device, "sgd", update.weights, sgd_kernel<P>, sgd, update, Weights<P>(update), update.gradients,
                      velocity);
  });
}

void adam(const Device& device, const Adam& adam, const Update& update, View m, View v) {
  choose_width<float>({update.weights, update.gradients, update.working, m, v}, [&]<class P>(P) {
    launch_per_packet(device, "adam", update.weights, adam_kernel<P>, adam, MovingAverage(adam.beta1),
                      MovingAverage(adam.beta2), update, Weights<P>(update), update.gradients, m, v);
  });
}

}  // namespace ringlet::cuda
