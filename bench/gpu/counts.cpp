// What each layer and pass of the networks asks of a GPU in bf16, as gpusim counts it, beside its floor on an H100.
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdio>
#include <regex>

#include "bench/gpu/roofline.h"
#include "tests/kernels/cases/staged_case.h"
#include "tools/gpusim/totals.h"

namespace ringlet::bench {
namespace {

constexpr double kMega = 1e6;
constexpr double kIssuedPerSecond = 132 * 4 * 1.755e9;  // Multiprocessors, warp instructions a clock, and clocks.
constexpr Roofline kH100(3.0e12, 800e12);

constexpr const char* kUsage =
    "Usage: gpusim --arch sm_90a --report-json FILE -- bench_counts REGEX\n"
    "Counts the workloads whose names match, such as 'cnn/.*/fused'. See docs/benchmarks.md.\n";
constexpr const char* kColumns = "{:<38}{:>9}{:>10}{:>10}{:>12}{:>10}\n";

int run(int argc, char** argv) {
  const auto totals = reinterpret_cast<decltype(&gpusim_totals)>(dlsym(RTLD_DEFAULT, "gpusim_totals"));
  if (argc != 2 || argv[1][0] == '-' || totals == nullptr) throw Error(kUsage, Error::Cause::bad_input);
  const std::regex wanted(argv[1]);
  std::vector<Workload> list = workloads(Precision::bf16);
  std::erase_if(list, [&](const Workload& work) { return !std::regex_search(work.name, wanted); });
  if (list.empty()) throw Error(fmt::format("no workload's name matches {}", argv[1]), Error::Cause::bad_input);

  const std::shared_ptr<Backend> gpu = make_cuda_backend(0, {Precision::bf16});
  const auto so_far = [&] {
    gpu->synchronize();
    gpusim::Totals counted;
    totals(&counted);
    return counted;
  };
  const auto in_millions = [](auto value) { return fmt::format("{:.1f}", static_cast<double>(value) / kMega); };
  const auto in_microseconds = [](double seconds) { return fmt::format("{:.1f}", seconds * kMega); };

  fmt::print(fmt::runtime(kColumns), "", "launches", "issue us", "floor us", "fetched MB", "least MB");
  for (const auto& [name, test] : list) {
    const cases::StagedCase staged(*gpu, test, cases::starting_contents(test), cases::Memory::bare);
    const gpusim::Totals before = so_far();
    staged.call();
    const gpusim::Totals after = so_far();
    if (after.launches > 0 && after.instructions == 0) throw Error(kUsage, Error::Cause::bad_input);  // No report.
    fmt::print(fmt::runtime(kColumns), name, after.launches - before.launches,
               in_microseconds(static_cast<double>(after.instructions - before.instructions) / kIssuedPerSecond),
               in_microseconds(kH100.least_seconds(test)), in_millions(after.fetched_bytes - before.fetched_bytes),
               in_millions(least_bytes(test)));
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace
}  // namespace ringlet::bench

int main(int argc, char** argv) try { return ringlet::bench::run(argc, argv); } catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
