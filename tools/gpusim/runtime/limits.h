// The limits that all architectures share.
#pragma once

#include "tools/gpusim/machine/launch.h"
#include "tools/gpusim/settings.h"

namespace gpusim {

constexpr int kMaxThreadsPerBlock = 1024;
constexpr Dim kMaxBlock{1024, 1024, 64};
constexpr Dim kMaxGrid{0x7FFF'FFFF, 65535, 65535};
constexpr int kRegistersPerMultiprocessor = 64 * kKiB;
constexpr int kSharedWithoutOptIn = 48 * kKiB;
constexpr int kConstantBytes = 64 * kKiB;
constexpr int kPortableClusterSize = 8;
constexpr int kMaxClusterSize = 16;

}  // namespace gpusim
