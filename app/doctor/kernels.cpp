// Each device's kernels are compared with the reference back end, and only then timed.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "app/doctor/checks.h"
#include "app/doctor/workloads.h"
#include "engine/errors.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

// Small enough for the reference's scalar loops, and with ragged last tiles.
constexpr WorkloadSizes kCheckedSizes{{.m = 70, .n = 136, .k = 200}, {1, 9, 9, 64}, 1000};
constexpr WorkloadSizes kCpuSizes{{.m = 1024, .n = 1024, .k = 1024}, {16, 28, 28, 64}, 4 << 20};
constexpr WorkloadSizes kGpuSizes{{.m = 2048, .n = 2048, .k = 2048}, {64, 28, 28, 128}, 8 << 20};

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

struct Arithmetic {
  const char* name;
  CudaOptions options;
};

// wgmma comes last: a fault in a kernel fails every later call of the process.
constexpr std::array kArithmetics{
    Arithmetic{"fp32 simt", {Precision::fp32, Tier::simt}}, Arithmetic{"tf32 mma", {Precision::tf32, Tier::mma}},
    Arithmetic{"bf16 mma", {Precision::bf16, Tier::mma}}, Arithmetic{"bf16 wgmma", {Precision::bf16, Tier::wgmma}}};

// Null if the GPU does not have the mode.
std::shared_ptr<Backend> backend_if_offered(int index, const Arithmetic& mode) {
  try {
    return make_cuda_backend(index, mode.options);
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
  for (const Arithmetic& mode : kArithmetics) {
    for (int index = 0; index < gpus; ++index) {
      const std::string device = fmt::format("GPU {}, {}", index, mode.name);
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
