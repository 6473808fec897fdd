// The CPU kernels beside oneDNN and OpenBLAS. OMP_NUM_THREADS sets the threads of all three.
#include <fmt/format.h>
#include <hwy/highway.h>
#include <omp.h>

#include <algorithm>
#include <string_view>
#include <thread>

#include "bench/cpu/libraries.h"
#include "kernels/cpu/families.h"

namespace ringlet::bench {
namespace {

// The value of --NAME=VALUE, which is taken out of the arguments. Empty if it is not among them.
std::string take_flag(std::vector<char*>& arguments, std::string_view name) {
  const std::string prefix = fmt::format("--{}=", name);
  const auto flag = std::ranges::find_if(arguments, [&](std::string_view text) { return text.starts_with(prefix); });
  if (flag == arguments.end()) return {};
  std::string value = *flag + prefix.size();
  arguments.erase(flag);
  return value;
}

const cpu::ConvAlgorithm* algorithm_named(const std::string& name) {
  if (name.empty()) return nullptr;
  std::string names;
  for (const cpu::ConvAlgorithm* algorithm : cpu::conv_algorithms()) {
    if (name == algorithm->name) return algorithm;
    names += fmt::format(" {}", algorithm->name);
  }
  throw Error(fmt::format("--algorithm={} is none of:{}", name, names), Error::Cause::bad_input);
}

void use_instructions(const std::string& name) {
  if (name.empty()) return;
  std::string names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const std::string own = target == HWY_AVX3     ? "AVX-512"
                            : target >= HWY_EMU128 ? "portable"
                                                   : hwy::TargetName(target);
    if (own == name) return hwy::SetSupportedTargetsForTest(target);
    names += " " + own;
  }
  throw Error(fmt::format("--instructions={} is none of this machine's:{}", name, names), Error::Cause::bad_input);
}

std::vector<Library> libraries_named(const std::string& name) {
  std::vector<Library> libraries{onednn(), onednn_nhwc(), openblas()};
  if (!name.empty()) std::erase_if(libraries, [&](const Library& library) { return library.name != name; });
  if (libraries.empty()) {
    throw Error(fmt::format("--peer={} is none of: oneDNN oneDNN_NHWC OpenBLAS", name), Error::Cause::bad_input);
  }
  return libraries;
}

// Adds to a convolution's label which algorithm computes each of its passes.
void name_algorithms(const cpu::ChosenConv& kernels, cases::Case& test) {
  const auto* conv = std::get_if<Conv>(&test.descriptor);
  if (conv == nullptr) return;
  const auto add = [&](cpu::Pass pass) {
    test.detail += fmt::format(" [{}]", kernels.algorithm_for(*conv, pass).name);
  };
  if (test.kernel == "conv_forward") add(cpu::Pass::forward);
  for (const cases::Operand& operand : test.operands) {
    if (operand.name == "dx") add(cpu::Pass::data_gradient);
    if (operand.name == "dw") add(cpu::Pass::weight_gradient);
  }
}

// OpenMP's threads spin for some milliseconds after a peer's turn, on the cores that the next contender needs.
double seconds_after_a_rest(const Task& task) {
  std::this_thread::sleep_for(std::chrono::milliseconds(15));
  return wall_seconds(task);
}

Platform cpu_platform(const std::string& algorithm, const std::string& peer, bool with_peers) {
  const auto backend = cpu::make_backend(omp_get_max_threads(), algorithm_named(algorithm));
  Platform platform{.backend = backend,
                    .libraries = with_peers ? libraries_named(peer) : std::vector<Library>{},
                    .seconds = seconds_after_a_rest,
                    .oracle = make_reference_backend(),
                    .oracle_is_slow = true};
  for (const Workload& workload : published_convolutions()) platform.list.push_back(workload);
  for (Workload& workload : platform.list)
    name_algorithms(dynamic_cast<const cpu::ChosenConv&>(backend->conv()), workload.test);
  return platform;
}

int run(std::vector<char*> arguments) {
  if (std::ranges::count(arguments, std::string_view("--help")) > 0) {
    fmt::print(
        "--algorithm=NAME gives that algorithm every pass of a convolution that it can compute.\n"
        "--instructions=NAME limits our kernels to AVX-512, AVX2, NEON or portable code.\n"
        "--peer=NAME compares with that library alone.\n");
  }
  const std::string algorithm = take_flag(arguments, "algorithm");
  const std::string instructions = take_flag(arguments, "instructions");
  const std::string peer = take_flag(arguments, "peer");
  return run_benchmarks(static_cast<int>(arguments.size()), arguments.data(), [&](bool with_peers) {
    use_instructions(instructions);
    return cpu_platform(algorithm, peer, with_peers);
  });
}

}  // namespace
}  // namespace ringlet::bench

int main(int argc, char** argv) { return ringlet::bench::run({argv, argv + argc}); }
