#include "app/doctor/workloads.h"
#include "kernels/backend.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

namespace ringlet {
namespace {

// Eighths from -1 to 1. Every precision holds them exactly, so a result differs by the rounding of its sums alone.
Tensor random_eighths(Context& cx, const Shape& shape, uint32_t seed, std::optional<DType> type = std::nullopt) {
  std::minstd_rand random(seed);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(random() % 17) / 8 - 1;
  Tensor tensor = cx.empty(shape, type);
  tensor.upload(values);
  return tensor;
}

Tensor unwritten(Context& cx, const Shape& shape, std::optional<DType> type = std::nullopt) {
  Tensor tensor = cx.empty(shape, type);
  tensor.upload(std::vector<float>(element_count(shape), NAN));
  return tensor;
}

Workload matmul_workload(Context& cx, const Matmul& matmul) {
  const Tensor a = random_eighths(cx, {matmul.m, matmul.k}, 1);
  const Tensor b = random_eighths(cx, {matmul.k, matmul.n}, 2);
  const Tensor c = unwritten(cx, {matmul.m, matmul.n});
  const int64_t scratch = cx.backend().matmul().workspace_bytes(matmul);
  return {.name = "matmul",
          .unit = "GFLOP/s",
          .amount = 2.0 * static_cast<double>(matmul.m * matmul.n * matmul.k),
          .run =
              [=, &cx] {
                cx.backend().matmul().multiply(matmul, a.view(), b.view(), {}, overwrite(c.view()),
                                               cx.pool().workspace(scratch));
              },
          .outputs = {c}};
}

// Forward and then backward, which reads what forward saved.
std::vector<Workload> conv_workloads(Context& cx, const Images& in) {
  const Conv conv{.in = in, .filters = in.c, .window = {.size = 3, .pad = 1}};
  const Tensor x = random_eighths(cx, shape_of(in), 3);
  const Tensor w = random_eighths(cx, shape_of(conv.weights()), 4);
  const Tensor bias = random_eighths(cx, {conv.filters}, 5);
  const Tensor dy = random_eighths(cx, shape_of(conv.out()), 6);
  const Tensor y = unwritten(cx, dy.shape());
  const Tensor dx = unwritten(cx, x.shape());
  const Tensor dw = unwritten(cx, w.shape(), DType::f32);
  const Tensor dbias = unwritten(cx, bias.shape(), DType::f32);
  const ConvBytes bytes = cx.backend().conv().bytes(conv);
  const std::shared_ptr<void> saved = cx.pool().take(bytes.saved);

  const auto views = [=] { return ConvViews{x.view(), w.view(), bias.view(), y.view(), saved.get()}; };
  const auto forward = [=, &cx] { cx.backend().conv().forward(conv, views(), cx.pool().workspace(bytes.workspace)); };
  const auto backward = [=, &cx] {
    const ConvGradients gradients{dy.view(), overwrite(dx.view()), overwrite(dw.view()), overwrite(dbias.view())};
    cx.backend().conv().backward(conv, views(), gradients, cx.pool().workspace(bytes.workspace));
  };
  const double flops = 2.0 * static_cast<double>(conv.out().pixels() * element_count(w.shape()));
  return {{"convolution", "GFLOP/s", flops, forward, {y}},
          {"convolution backward", "GFLOP/s", 2 * flops, backward, {dx, dw, dbias}}};
}

Workload adam_workload(Context& cx, int64_t count) {
  constexpr int kTransfers = 7;  // It reads the four arrays, and writes all but the gradients.
  const Tensor weights = random_eighths(cx, {count}, 7, DType::f32);
  const Tensor gradients = random_eighths(cx, {count}, 8, DType::f32);
  const Tensor m = cx.zeros({count}, DType::f32);
  const Tensor v = cx.zeros({count}, DType::f32);
  cx.begin_step({.samples = 1, .learning_rate = 0.1F});
  return {.name = "Adam",
          .unit = "GB/s",
          .amount = static_cast<double>(kTransfers * weights.view().bytes()),
          .run =
              [=, &cx] {
                cx.backend().optimizer().adam({}, {weights.view(), gradients.view(), cx.step()}, m.view(), v.view());
              },
          .outputs = {weights, m, v}};
}

}  // namespace

std::vector<Workload> make_workloads(Context& cx, const WorkloadSizes& sizes) {
  std::vector<Workload> workloads = conv_workloads(cx, sizes.conv_input);
  workloads.insert(workloads.begin(), matmul_workload(cx, sizes.matmul));
  workloads.push_back(adam_workload(cx, sizes.weights));
  return workloads;
}

// Ever longer series, so that on a GPU the wait at the end of one counts for little.
double seconds_for(const std::function<void()>& run, Backend& backend) {
  using Clock = std::chrono::steady_clock;
  constexpr double kLongestSeries = 0.02;
  run();  // Loads the kernel, and takes its workspace.
  backend.synchronize();

  double least = INFINITY;
  for (int runs = 1;; runs *= 2) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < runs; ++i) run();
    backend.synchronize();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    least = std::min(least, seconds / runs);
    if (seconds > kLongestSeries && runs > 1) return least;
  }
}

}  // namespace ringlet
