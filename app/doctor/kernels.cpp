// Each device's kernels are compared with the reference back end, and only then timed.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <random>

#include "app/doctor/checks.h"
#include "engine/context.h"
#include "engine/errors.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

struct WorkloadSizes {
  Matmul matmul;
  Images conv_input;  // Of a 3x3 convolution with as many filters as channels.
  int64_t weights = 0;
};

// Small enough for the reference's scalar loops, and with ragged last tiles.
constexpr WorkloadSizes kCheckedSizes{{.m = 70, .n = 136, .k = 200}, {1, 9, 9, 64}, 1000};
constexpr WorkloadSizes kCpuSizes{{.m = 1024, .n = 1024, .k = 1024}, {16, 28, 28, 64}, 4 << 20};
constexpr WorkloadSizes kGpuSizes{{.m = 2048, .n = 2048, .k = 2048}, {64, 28, 28, 128}, 8 << 20};

// A call of a kernel that training spends its time in, with its operands, on any back end.
struct Workload {
  std::string name;
  std::string unit;   // Of its speed.
  double amount = 0;  // Of operations or bytes, in one run.
  std::function<void()> run;
  std::vector<Tensor> outputs;  // Those that are only written start as NaN.
};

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

// The same sizes give the same operands on every back end. The context must outlive the workloads.
std::vector<Workload> make_workloads(Context& cx, const WorkloadSizes& sizes) {
  std::vector<Workload> workloads = conv_workloads(cx, sizes.conv_input);
  workloads.insert(workloads.begin(), matmul_workload(cx, sizes.matmul));
  workloads.push_back(adam_workload(cx, sizes.weights));
  return workloads;
}

// The least time that `run` takes on a back end, in seconds, from a few hundredths of a second of trying.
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

// Of an output's largest element. Rounding to bf16 alone may take 1/256.
float tolerance_for(DType type) { return type == DType::bf16 ? 1e-2F : 1e-4F; }

void require_close(const std::string& name, const Tensor& actual, const Tensor& expected) {
  const std::vector<float> got = actual.download();
  const std::vector<float> want = expected.download();
  const auto [least, most] = std::ranges::minmax(want);
  const float tolerance = tolerance_for(actual.type()) * std::max(-least, most);
  for (size_t i = 0; i < want.size(); ++i) {
    const bool close = std::abs(got[i] - want[i]) <= tolerance;  // Never true of NaN.
    if (!close) throw failure("{} gives {:.6g} where the reference has {:.6g}", name, got[i], want[i]);
  }
}

void compare_with_reference(Context& cx) {
  Context reference(make_reference_backend());
  const std::vector<Workload> expected = make_workloads(reference, kCheckedSizes);
  const std::vector<Workload> actual = make_workloads(cx, kCheckedSizes);
  for (size_t i = 0; i < actual.size(); ++i) {
    expected[i].run();
    actual[i].run();
    for (size_t output = 0; output < actual[i].outputs.size(); ++output)
      require_close(actual[i].name, actual[i].outputs[output], expected[i].outputs[output]);
  }
}

Finding check_and_time(const std::string& device, const std::shared_ptr<Backend>& backend, const WorkloadSizes& timed) {
  Context cx(backend);
  compare_with_reference(cx);
  if (is_simulated(*backend)) return {Level::ok, device + ": correct, and not timed, as gpusim has no speed to tell"};

  Finding finding{Level::ok, device + ": correct"};
  for (const Workload& workload : make_workloads(cx, timed)) {
    const double speed = workload.amount / seconds_for(workload.run, *backend) / 1e9;
    finding.text += fmt::format("; {} {} {}", workload.name, with_commas(std::llround(speed)), workload.unit);
    finding.figures[workload.name + " " + workload.unit] = speed;
  }
  return finding;
}

// wgmma comes last: a fault in a kernel fails every later call of the process.
constexpr auto kArithmetics =
    std::to_array<std::pair<const char*, CudaOptions>>({{"fp32 simt", {Precision::fp32, Tier::simt}},
                                                        {"tf32 mma", {Precision::tf32, Tier::mma}},
                                                        {"bf16 mma", {Precision::bf16, Tier::mma}},
                                                        {"bf16 wgmma", {Precision::bf16, Tier::wgmma}}});

// Null if the GPU does not have the mode.
std::shared_ptr<Backend> backend_if_offered(int index, const CudaOptions& mode) {
  try {
    return make_cuda_backend(index, mode);
  } catch (const Error& error) {
    if (error.cause() == Error::Cause::bad_input) return nullptr;
    throw;
  }
}

}  // namespace

void check_cpu_kernels(int threads, const Tell& tell) {
  const std::string device = "CPU, " + counted(threads, "thread");
  try {
    tell(check_and_time(device, make_cpu_backend(threads), kCpuSizes));
  } catch (const Error& error) {
    tell({Level::problem, fmt::format("{}: {}", device, error.what()),
          "build again with no compiler flags of your own; if it stays, report it with this output"});
  }
}

void check_gpu_kernels(const Tell& tell) {
  const auto gpus = static_cast<int>(find_gpus().gpus.size());
  for (const auto& [name, mode] : kArithmetics) {
    for (int index = 0; index < gpus; ++index) {
      const std::string device = fmt::format("GPU {}, {}", index, name);
      try {
        if (const auto backend = backend_if_offered(index, mode)) tell(check_and_time(device, backend, kGpuSizes));
      } catch (const Error& error) {
        tell({Level::problem, fmt::format("{}: {}", device, error.what()),
              "see in nvidia-smi that the GPU is free, and build with it in CMAKE_CUDA_ARCHITECTURES; if it stays, "
              "train with another --precision or --kernels, and report it with this output"});
      }
    }
  }
}

}  // namespace ringlet
