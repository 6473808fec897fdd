// The ring's bus bandwidth beside that of MPI's or NCCL's own all-reduce. Ranks have to agree on every repetition, so
// this is not a Google Benchmark program.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "bench/timing.h"
#include "dist/job/placement.h"
#include "engine/tensor.h"
#include "kernels/backend.h"

namespace ringlet::bench {
namespace {

struct Settings {
  std::string device = "auto";
  int64_t min_bytes = int64_t{4} << 10;
  int64_t max_bytes = int64_t{64} << 20;
};

// Small integers, whose sums are exact in any order. The period is prime, so a slice out of place shows.
float contribution(int rank, int64_t index) { return static_cast<float>((index + 1) * (rank + 1) % 1021); }

void check(Group& group, Collectives& collectives, const std::string& name, const Tensor& buffer) {
  std::vector<float> values(buffer.size(0));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = contribution(group.rank(), i);
  buffer.upload(values);
  collectives.all_reduce(buffer.view());
  values = buffer.download();
  group.together([&] {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      float sum = 0;
      for (int rank = 0; rank < group.size(); ++rank) sum += contribution(rank, i);
      if (values[i] != sum) throw Error(fmt::format("{}: element {} is {}, not {}", name, i, values[i], sum));
    }
  });
}

// Of one all-reduce on the slowest rank, so every rank gets the same figure.
double seconds_each(Group& group, Backend& backend, Collectives& collectives, View buffer, int64_t repeats) {
  backend.synchronize();
  group.gather(0);  // A barrier.
  const double seconds = wall_seconds([&] {
    for (int64_t i = 0; i < repeats; ++i) collectives.all_reduce(buffer);
    backend.synchronize();
  });
  return std::ranges::max(group.gather(seconds)) / static_cast<double>(repeats);
}

void run(const std::shared_ptr<Group>& group, const Settings& settings) {
  const int ranks = group->size();
  if (ranks < 2) throw Error("needs 2 ranks or more; start it with mpirun -np N", Error::Cause::bad_input);
  const DeviceChoice choice = settings.device == "cpu"    ? DeviceChoice::cpu
                              : settings.device == "cuda" ? DeviceChoice::cuda
                                                          : DeviceChoice::automatic;
  const Placement placement = place(*group, choice, 0);
  const auto pool = std::make_shared<Pool>(make_backend(placement));
  Backend& backend = pool->backend();
  const auto ring = make_collectives(group, placement, Algorithm::ring, *pool);
  const auto native = make_collectives(group, placement, Algorithm::native, *pool);
  if (group->is_root()) {
    fmt::print("{} ranks on {}, through {}{}\n", ranks, backend.description(),
               placement.link == Link::nccl ? "NCCL" : "MPI", placement.link == Link::staged ? " and host memory" : "");
    fmt::print("{:>12}{:>12}{:>12}{:>12}{:>13}{:>8}\n", "bytes", "ring us", "native us", "ring GB/s", "native GB/s",
               "ratio");
  }

  for (int64_t least = settings.min_bytes; least <= settings.max_bytes; least *= 4) {
    const int64_t bytes = round_up(least, ranks * kAlignment);  // As buckets are padded.
    const Tensor buffer(*pool, {bytes / size_of(DType::f32)}, DType::f32);
    check(*group, *ring, "ring", buffer);
    check(*group, *native, "native", buffer);
    backend.zero(buffer.view());  // Anything else would overflow as it is summed again and again.

    const auto time = [&](Collectives& collectives, int64_t repeats) {
      return seconds_each(*group, backend, collectives, buffer.view(), repeats);
    };
    const int64_t repeats = repeats_to_fill_a_sample(time(*ring, 1));
    std::vector<double> ring_seconds;
    std::vector<double> native_seconds;
    for (int round = 0; round < kRounds; ++round) {
      ring_seconds.push_back(time(*ring, repeats));
      native_seconds.push_back(time(*native, repeats));
    }

    const double ours = median(ring_seconds);
    const double theirs = median(native_seconds);
    const double gigabytes_per_link = static_cast<double>(bytes) * 2 * (ranks - 1) / ranks / 1e9;
    if (!group->is_root()) continue;
    fmt::print("{:12}{:12.1f}{:12.1f}{:12.3f}{:13.3f}{:8.2f}\n", bytes, ours * 1e6, theirs * 1e6,
               gigabytes_per_link / ours, gigabytes_per_link / theirs, theirs / ours);
    std::fflush(stdout);
  }
}

void parse_and_run(const std::shared_ptr<Group>& group, int argc, char** argv) {
  Settings settings;
  CLI::App app("Checks and times the ring beside the native all-reduce.");
  app.footer("Example: mpirun -np 4 bench_allreduce --max-bytes 16MiB");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", settings.device)->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  app.add_option("--min-bytes", settings.min_bytes, "The first size")->transform(CLI::AsSizeValue(false));
  app.add_option("--max-bytes", settings.max_bytes, "Sizes grow fourfold up to this")
      ->transform(CLI::AsSizeValue(false));
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    if (group->is_root()) fmt::print("{}", app.help());
    return;
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), Error::Cause::bad_input);
  }
  if (settings.min_bytes < 1 || settings.min_bytes > settings.max_bytes) {
    throw Error(fmt::format("--min-bytes is {}, but must be from 1 to --max-bytes, which is {}", settings.min_bytes,
                            settings.max_bytes),
                Error::Cause::bad_input);
  }
  run(group, settings);
}

}  // namespace
}  // namespace ringlet::bench

int main(int argc, char** argv) {
  return ringlet::run_mpi_group("bench_allreduce",
                                [&](const auto& group) { ringlet::bench::parse_and_run(group, argc, argv); });
}
