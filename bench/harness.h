// Checks each workload, then times our kernel and other libraries' in turn.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bench/timing.h"
#include "bench/workloads.h"

namespace ringlet::bench {

// Another library's way to compute a case. Conversions to and from its own layouts are not timed.
struct Peer {
  Task call;     // Empty if the library has no such kernel.
  Task collect;  // Brings the results into the case's outputs. Empty if they are there already.
};

// Peers have no adaptive pool, but where the output's sides divide the input's, this window does the same.
constexpr Window even_window(const AvgPool& pool) {
  const Extent size(pool.in.h / pool.out().h, pool.in.w / pool.out().w);
  return {size, size};
}

struct Library {
  std::string name;
  std::function<Peer(const cases::Case&, const cases::Arguments&)> peer_for;
};

struct Platform {
  std::shared_ptr<Backend> backend;
  std::vector<Library> libraries;
  std::function<double(const Task&)> seconds;  // How long a task's kernels take. Empty: results are only checked.

  // Gives the expected results. If it is slow, the first peer gives them for products, convolutions and pools.
  std::shared_ptr<Backend> oracle;
  bool oracle_is_slow = false;

  std::vector<Workload> list = workloads();
  Task evict;  // If set, empties the cache before every timed call. Its own time is measured too, and taken off.
  std::function<double(const cases::Case&)> least_seconds;  // If set, the roofline; 0 where it is not known.
};

// A program's whole main(): takes Google Benchmark's flags and --no-peers, and returns the exit status.
int run_benchmarks(int argc, char** argv, const std::function<Platform(bool with_peers)>& make_platform);

}  // namespace ringlet::bench
