// How a program under gpusim asks what its kernels have done so far. It finds the function with dlsym.
#pragma once

#include <cstdint>

namespace gpusim {

struct Totals {
  uint64_t launches = 0;
  uint64_t instructions = 0;  // Of warps. This and the next are counted only with --report or --report-json.
  uint64_t fetched_bytes = 0;
};

}  // namespace gpusim

// Of this process's kernels that have run: synchronise first.
extern "C" void gpusim_totals(gpusim::Totals* totals);
