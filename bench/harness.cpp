#include "bench/harness.h"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"

namespace ringlet::bench {
namespace {

using cases::Case;
using cases::Contents;
using cases::Operand;
using cases::StagedCase;

constexpr double kPeerSlack = 10;      // A peer may choose FFTs or Winograd's method, which round more than plain sums.
constexpr int64_t kMaxEvictions = 20;  // In one sample.

// Ours or a peer's, on its own copy of the operands.
struct Contender {
  std::string name;
  std::unique_ptr<StagedCase> staged;
  Peer work;
  int64_t repeats = 1;
  std::vector<double> seconds;  // Of one call, in each round.

  Contents results() const {
    work.call();
    if (work.collect) work.collect();
    return staged->contents();
  }

  double time(const Platform& platform) const {
    const auto each = [&](const Task& task) {
      const auto repeated = [&] {
        for (int64_t i = 0; i < repeats; ++i) task();
      };
      return platform.seconds(repeated) / static_cast<double>(repeats);
    };
    if (!platform.evict) return each(work.call);
    const auto from_cold = [&] {
      platform.evict();
      work.call();
    };
    return each(from_cold) - each(platform.evict);
  }
};

// Ours comes first.
std::vector<Contender> enter(const Platform& platform, const Case& test, const Contents& start) {
  const auto stage = [&] {
    return std::make_unique<StagedCase>(*platform.backend, test, start, cases::Memory::guarded);
  };
  std::vector<Contender> contenders(1);
  contenders[0].name = "Ringlet";
  contenders[0].staged = stage();
  contenders[0].work.call = [staged = contenders[0].staged.get()] { staged->call(); };

  for (const Library& library : platform.libraries) {
    std::unique_ptr<StagedCase> staged = stage();
    // Peers do not write padding.
    for (const Operand& operand : test.operands) {
      if (!operand.fill) platform.backend->zero(staged->arguments()[operand.name]);
    }
    Peer peer = library.peer_for(test, staged->arguments());
    if (peer.call) contenders.push_back({library.name, std::move(staged), std::move(peer)});
  }
  return contenders;
}

// A peer keeps a pool's winners in a form of its own. The gradient shows whether they are right.
Case without_winners(Case test) {
  std::erase_if(test.operands, [](const Operand& operand) { return operand.name == "winners"; });
  return test;
}

void check(const Platform& platform, const Case& test, const Contents& start,
           const std::vector<Contender>& contenders) {
  const bool is_heavy = !std::holds_alternative<std::monostate>(test.descriptor);
  const bool peer_is_oracle = platform.oracle_is_slow && is_heavy && contenders.size() > 1;
  const Contents expected = peer_is_oracle ? contenders[1].results() : cases::run(*platform.oracle, test, start);
  const auto expect_right = [&](const Contender& contender, const Case& standard) {
    const std::string found = cases::difference(standard, expected, contender.results());
    if (!found.empty()) throw Error(fmt::format("wrong result from {}: {}", contender.name, found));
  };

  Case standard = without_winners(test);
  expect_right(contenders[0], standard);
  for (Operand& operand : standard.operands) operand.tolerance *= kPeerSlack;
  for (size_t i = 1; i < contenders.size(); ++i) expect_right(contenders[i], standard);
}

void measure(benchmark::State& state, const Platform& platform, const Case& test) {
  std::vector<Contender> contenders;
  {
    const Contents start = cases::starting_contents(test);
    contenders = enter(platform, test, start);
    check(platform, test, start, contenders);
  }
  if (!platform.seconds) {
    while (state.KeepRunning()) state.SetLabel("checked, not timed");
    return;
  }
  for (Contender& contender : contenders) {
    contender.repeats = repeats_to_fill_a_sample(platform.seconds(contender.work.call));
    if (platform.evict) contender.repeats = std::min(contender.repeats, kMaxEvictions);
  }

  while (state.KeepRunning()) {
    for (Contender& contender : contenders) contender.seconds.push_back(contender.time(platform));
    state.SetIterationTime(contenders[0].seconds.back());
  }

  const double work = (test.flops > 0 ? test.flops : static_cast<double>(test.traffic)) / 1e9;
  const double ours = median(contenders[0].seconds);
  state.counters[test.flops > 0 ? "GFLOP/s" : "GB/s"] = work / ours;
  for (size_t i = 1; i < contenders.size(); ++i) {
    const double theirs = median(contenders[i].seconds);
    state.counters[contenders[i].name] = work / theirs;
    state.counters["vs_" + contenders[i].name] = theirs / ours;
  }
  const double least = platform.least_seconds ? platform.least_seconds(test) : 0;
  if (least > 0) state.counters["roofline"] = least / ours;
  state.SetLabel(test.detail);
}

// Has no columns for times.
class ChecksReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (!run.report_label.empty()) fmt::print("{}: {}\n", run.run_name.function_name, run.report_label);
    }
  }
};

void print_help() {
  fmt::print(
      "Checks and times Ringlet's kernels beside other libraries'; --no-peers times ours alone.\n"
      "Example: --benchmark_filter='cnn/|sgemm/1024'\n\n");
  benchmark::PrintDefaultHelp();
}

}  // namespace

int run_benchmarks(int argc, char** argv, const std::function<Platform(bool with_peers)>& make_platform) try {
  benchmark::Initialize(&argc, argv, print_help);
  const int other_arguments = static_cast<int>(std::remove(argv, argv + argc, std::string_view("--no-peers")) - argv);
  if (benchmark::ReportUnrecognizedArguments(other_arguments, argv)) return static_cast<int>(Error::Cause::bad_input);

  const Platform platform = make_platform(other_arguments == argc);
  benchmark::AddCustomContext("Ringlet", platform.backend->description());
  bool failed = false;
  for (const Workload& workload : platform.list) {
    const auto body = [&](benchmark::State& state) {
      try {
        measure(state, platform, workload.test);
      } catch (const std::exception& error) {
        if (!platform.seconds) fmt::print(stderr, "{}: {}\n", workload.name, error.what());
        state.SkipWithError(error.what());
        failed = true;
      }
    };
    benchmark::RegisterBenchmark(workload.name.c_str(), body)
        ->UseManualTime()
        ->Iterations(kRounds)
        ->Unit(benchmark::kMicrosecond);
  }
  ChecksReporter checks;
  const size_t matched = benchmark::RunSpecifiedBenchmarks(platform.seconds ? nullptr : &checks);
  benchmark::Shutdown();
  return failed || matched == 0 ? 1 : 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->exit_status() : 1;
}

}  // namespace ringlet::bench
