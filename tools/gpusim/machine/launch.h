// Running a kernel over its grid.
#pragma once

#include <string>
#include <vector>

#include "tools/gpusim/machine/global_memory.h"
#include "tools/gpusim/machine/kernel.h"

namespace gpusim {

// The size of a grid, cluster or block, or a position in one.
struct Dim {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint32_t operator[](int axis) const { return std::array{x, y, z}[axis]; }
  bool operator==(const Dim&) const = default;
  uint64_t volume() const { return uint64_t{x} * y * z; }
  std::string describe() const { return fmt::format("({},{},{})", x, y, z); }

  Dim position_of(uint64_t index) const {
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
};

struct Launch {
  Dim grid;
  Dim block;
  Dim cluster;
  uint32_t dynamic_shared_bytes = 0;
  std::vector<uint8_t> parameters;
  int device = 0;
  bool starts_early = false;  // It may start before the kernel ahead of it has ended.
  bool counting = false;      // For --report.
  bool shuffled = false;      // For --shuffle-blocks.
  bool allows_global_races = false;
};

// Runs one cluster after another on the calling thread, so every run gives the same result.
void run_kernel(Kernel& kernel, const Launch& launch, const GlobalMemory& memory);

}  // namespace gpusim
