#include "bench/gpu/roofline.h"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>

#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/cases/table.h"

namespace ringlet::bench {
namespace {

constexpr int64_t kCopyBytes = int64_t{512} << 20;
constexpr int64_t kProductSide = 8192;

double median_seconds(const Platform& platform, const Task& task) {
  task();
  std::vector<double> seconds(kRounds);
  for (double& round : seconds) round = platform.seconds(task);
  return median(seconds);
}

// Bytes read and written.
double copy_rate(const Platform& platform) {
  const cases::Case test = cases::copy(cases::flat(kCopyBytes / size_of(DType::f32)));
  const cases::StagedCase staged(*platform.backend, test, cases::starting_contents(test), cases::Memory::bare);
  return static_cast<double>(test.traffic) / median_seconds(platform, [&] { staged.call(); });
}

double product_rate(const Platform& platform, Precision precision) {
  const cases::Case test = at_precision(cases::matmul({kProductSide, kProductSide, kProductSide}), precision);
  const cases::StagedCase staged(*platform.backend, test, cases::starting_contents(test), cases::Memory::bare);
  return test.flops / median_seconds(platform, platform.libraries.front().peer_for(test, staged.arguments()).call);
}

}  // namespace

// Each operand that a product needs, once. A backward case also holds some that only its forward pass needed.
int64_t least_bytes(const cases::Case& test) {
  if (test.flops == 0) return test.traffic;
  const auto has = [&](const char* name) { return std::ranges::count(test.operands, name, &cases::Operand::name) > 0; };
  const auto is_needed = [&](const std::string& name) {
    if (test.kernel != "conv_backward") return true;
    if (name == "x") return has("dw");
    if (name == "w") return has("dx");
    return name != "y" && name != "bias";
  };
  int64_t bytes = 0;
  for (const cases::Operand& operand : test.operands) {
    if (is_needed(operand.name)) bytes += operand.shape.rows * operand.shape.cols * size_of(operand.shape.type);
  }
  return bytes;
}

Roofline::Roofline(const Platform& platform, Precision precision)
    : bytes_per_second_(copy_rate(platform)),
      flops_per_second_(platform.libraries.empty() ? 0 : product_rate(platform, precision)) {
  benchmark::AddCustomContext("roofline GB/s", fmt::format("{:.0f}", bytes_per_second_ / 1e9));
  if (flops_per_second_ > 0) {
    benchmark::AddCustomContext("roofline GFLOP/s", fmt::format("{:.0f}", flops_per_second_ / 1e9));
  }
}

double Roofline::least_seconds(const cases::Case& test) const {
  const double moving = static_cast<double>(least_bytes(test)) / bytes_per_second_;
  if (test.flops == 0) return moving;
  return flops_per_second_ == 0 ? 0 : std::max(test.flops / flops_per_second_, moving);
}

}  // namespace ringlet::bench
