// PTX gives nearly every value a register of its own: thousands in an unrolled loop. Sharing storage between registers
// that are never live together keeps a warp's registers in the host's first-level cache.
#pragma once

#include <vector>

#include "tools/gpusim/ptx/program.h"

namespace gpusim {

// For each register, the register whose storage it uses. Registers marked in `keep_apart` use their own.
std::vector<int> share_registers(const Program& program, const std::vector<bool>& keep_apart);

}  // namespace gpusim
