// The CUDA kernels beside the vendor tier, on the first visible GPU.
#include <fmt/format.h>
#include <omp.h>

#include <CLI/CLI.hpp>

#include "bench/gpu/roofline.h"
#include "bench/gpu/stopwatch.h"
#include "bench/gpu/vendor.h"
#include "kernels/cuda/ladder/ladder.h"
#include "tests/kernels/cases/vendor.h"

namespace ringlet::bench {
namespace {

namespace ladder = cuda::ladder;

constexpr int64_t kLargestSquare = 8192;

const std::map<std::string, Precision> kPrecisions{
    {"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}};
const std::map<std::string, Tier> kTiers{
    {"auto", Tier::automatic}, {"simt", Tier::simt}, {"mma", Tier::mma}, {"wgmma", Tier::wgmma}};

struct Choice {
  std::string precision = "fp32";
  std::string kernels = "auto";
  std::string rung;
};

void add_flags(CLI::App& app, Choice& choice) {
  std::vector<std::string> names;
  std::string ideas = "Rungs:\n";
  for (const ladder::Rung& rung : ladder::rungs()) {
    names.emplace_back(rung.name);
    ideas += fmt::format("  {:<16}{}\n", rung.name, rung.idea);
  }
  auto* precision = app.add_option("--precision", choice.precision, "Default fp32")->check(CLI::IsMember(kPrecisions));
  auto* kernels = app.add_option("--kernels", choice.kernels, "Our tier; default auto")->check(CLI::IsMember(kTiers));
  app.add_option("--rung", choice.rung, "A rung of the ladder, at its own precision")
      ->check(CLI::IsMember(names).description(""))
      ->excludes(precision, kernels);
  app.footer(ideas);
  app.allow_extras();  // They are the harness's.
}

bool is_for(const ladder::Rung& rung, const Workload& workload) {
  if (rung.operation == ladder::Operation::matmul) return workload.name.starts_with("sgemm/");
  return workload.test.kernel == "conv_forward" && workload.name.ends_with("/forward");
}

Platform gpu_platform(const Choice& choice, bool with_peers) {
  const GpuSearch search = find_gpus();
  if (search.gpus.empty()) throw Error("No CUDA device: " + search.why_none);
  const ladder::Rung* rung = choice.rung.empty() ? nullptr : &ladder::rung_named(choice.rung);
  const CudaOptions options =
      rung != nullptr ? rung->options : CudaOptions{kPrecisions.at(choice.precision), kTiers.at(choice.kernels)};
  const std::shared_ptr<Backend> gpu = rung != nullptr ? ladder::make_backend(0, *rung) : make_cuda_backend(0, options);

  const bool is_bf16 = gpu->storage() == DType::bf16;  // Which the CPU back end does not have.
  Platform platform{.backend = gpu,
                    .oracle = is_bf16 ? make_reference_backend(DType::bf16) : make_cpu_backend(omp_get_max_threads()),
                    .oracle_is_slow = is_bf16,
                    .list = workloads(options.precision, kLargestSquare)};
  if (rung != nullptr) std::erase_if(platform.list, [&](const Workload& work) { return !is_for(*rung, work); });
  if (cases::is_simulated(search.gpus.front())) return platform;

  if (with_peers) platform.libraries = {vendor_tier(gpu, options.precision)};
  if (with_peers && options.precision != Precision::fp32) {
    for (Workload& work : platform.list) work.test = with_vendor_rounding(work.test, options.precision);
  }
  platform.seconds = [gpu](const Task& task) { return gpu_seconds(*gpu, task); };
  platform.evict = l2_eviction(*gpu);
  platform.least_seconds = std::bind_front(&Roofline::least_seconds, Roofline(platform, options.precision));
  return platform;
}

int run(int argc, char** argv) {
  Choice choice;
  CLI::App app("Example: bench_gpu --precision bf16 --benchmark_filter=cnn/ --benchmark_out=cnn.json");
  add_flags(app, choice);
  std::vector<std::string> rest;
  try {
    app.parse(argc, argv);
    rest = app.remaining();
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) != 0) return static_cast<int>(Error::Cause::bad_input);
    rest = {"--help"};
  }

  std::vector<char*> arguments{argv[0]};
  for (std::string& argument : rest) arguments.push_back(argument.data());
  return run_benchmarks(static_cast<int>(arguments.size()), arguments.data(),
                        [&](bool with_peers) { return gpu_platform(choice, with_peers); });
}

}  // namespace
}  // namespace ringlet::bench

int main(int argc, char** argv) try { return ringlet::bench::run(argc, argv); } catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
