#include <algorithm>
#include <cmath>

#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"

namespace ringlet::reference {
namespace {

double clipped_gradient(const Update& update, int64_t i) {
  const double gradient = update.gradients.row()[i];
  if (update.squared_norm == nullptr) return gradient;
  return gradient * std::min(1.0, update.max_norm / (std::sqrt(double{*update.squared_norm}) + 1e-6));
}

void set_weight(const Update& update, int64_t i, double weight) {
  put(update.weights, 0, i, weight);
  if (update.working) put(update.working, 0, i, weight);
}

struct ReferenceOptimizer final : OptimizerKernels {
  void sgd(const Sgd& sgd, const Update& update, View velocity) override {
    for (int64_t i = 0; i < update.weights.stored(); ++i) {
      const double weight = update.weights.row()[i];
      double direction = clipped_gradient(update, i) + sgd.weight_decay * weight;
      if (velocity) {
        const double moved = direction + double{sgd.momentum} * velocity.row()[i];
        velocity.row()[i] = static_cast<float>(moved);
        direction = sgd.nesterov ? direction + sgd.momentum * moved : moved;
      }
      set_weight(update, i, weight - update.rate() * direction);
    }
  }

  // lab: sharded_adam
  void adam(const Adam& adam, const Update& update, View m, View v) override {
    const double rate = update.rate();
    const auto t = static_cast<double>(update.state->step);
    for (int64_t i = 0; i < update.weights.stored(); ++i) {
      double weight = update.weights.row()[i];
      double gradient = clipped_gradient(update, i);
      if (adam.decoupled) {
        weight *= 1 - rate * adam.weight_decay;
      } else {
        gradient += adam.weight_decay * weight;
      }
      const double mean = adam.beta1 * m.row()[i] + (1 - adam.beta1) * gradient;
      const double square = adam.beta2 * v.row()[i] + (1 - adam.beta2) * gradient * gradient;
      const double unbiased_mean = mean / (1 - std::pow(adam.beta1, t));
      const double unbiased_square = square / (1 - std::pow(adam.beta2, t));

      m.row()[i] = static_cast<float>(mean);
      v.row()[i] = static_cast<float>(square);
      set_weight(update, i, weight - rate * unbiased_mean / (std::sqrt(unbiased_square) + adam.epsilon));
    }
  }
  // end of lab
};

}  // namespace

std::unique_ptr<OptimizerKernels> optimizer_kernels() { return std::make_unique<ReferenceOptimizer>(); }

}  // namespace ringlet::reference
