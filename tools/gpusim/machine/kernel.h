// A kernel decoded for execution: each instruction is a function pointer and the places of its operands.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tools/gpusim/machine/lanes.h"
#include "tools/gpusim/ptx/program.h"

namespace gpusim {

class Warp;
struct Instruction;

// A byte offset into a warp's register file. A register is 32 adjacent values, 64-bit or else 32-bit; a predicate is
// one Mask. Constants and special registers have slots too, so an instruction treats all operands alike.
using Slot = uint32_t;
constexpr Slot kSpareSlot = 0;  // A 64-bit register that any instruction may use.

using Handler = void (*)(Warp&, const Instruction&, Mask lanes);

// Where the other state spaces appear among generic addresses. No host address is this high.
constexpr uint64_t kSharedWindow = 0xF100'0000'0000'0000;
constexpr uint64_t kLocalWindow = 0xF200'0000'0000'0000;
constexpr uint64_t kParamWindow = 0xF300'0000'0000'0000;

constexpr uint64_t window_of(Space space) {
  if (space == Space::shared) return kSharedWindow;
  if (space == Space::local) return kLocalWindow;
  return space == Space::param ? kParamWindow : 0;
}

// [register + offset]
struct Address {
  int64_t offset = 0;
  Slot base = 0;
  bool wide = false;  // Whether the register has 64 bits.
  Space space = Space::generic;
};

// What --report tells of one instruction, summed over warps.
struct Counts {
  uint64_t executed = 0;
  uint64_t divergent_branches = 0;
  uint64_t atomic_updates = 0;  // Of global memory, by single threads.
  uint64_t local_requests = 0;
  uint64_t shared_requests = 0;
  uint64_t bank_conflicts = 0;
  uint64_t global_loads = 0;
  uint64_t fetched_bytes = 0;
  uint64_t used_bytes = 0;
};

// The part of an instruction that is rarely needed.
struct Details {
  const Statement* statement = nullptr;
  bool is_helper = false;  // Added by the decoder to adapt an operand.
  Counts counts;
  Handler inner = nullptr;                                       // For a handler that wraps another.
  Handler watched = nullptr;                                     // Likewise, for the check of wgmma's registers.
  std::function<void(Warp&, const Instruction&, Mask)> closure;  // For instructions with many operands or options.
};

struct Instruction {
  Handler run = nullptr;
  Slot guard = 0;
  Mask guard_flip = 0;
  std::array<Slot, 5> slots{};  // The destination first.
  uint32_t mode = 0;            // Means what the handler wants it to.
  Address address;
  Details* details = nullptr;
};

// A register that is filled as a warp starts.
struct SpecialRegister {
  Slot slot;
  uint32_t (*value)(const Warp&, int lane, int axis);
  int axis;
};

struct SharedVariable {
  uint32_t address;
  uint32_t size;
};

struct Kernel {
  std::string name;  // Demangled.
  Program program;
  std::vector<Instruction> code;
  std::deque<Details> details;
  std::vector<uint32_t> start_of;  // For each statement, its first instruction.

  std::vector<uint8_t> initial_registers;  // Holds the constants.
  std::vector<SpecialRegister> special_registers;

  std::vector<SharedVariable> shared_variables;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_address = 0;
  uint32_t smallest_shared_access = 4;  // Bytes; the race check need not look closer.

  uint64_t launches = 0;
  uint64_t blocks = 0;
  std::map<std::string, uint64_t> occupancies;  // Launches, by what kOccupancy is about.

  std::string where(const Instruction& instruction) const {
    return program.describe(instruction.details->statement->location);
  }
};

// `globals` has the addresses of the module's __device__ and __constant__ variables on one device.
void decode_kernel(const Module& module, const Function& function, const std::map<std::string_view, uint64_t>& globals,
                   Kernel& kernel);

}  // namespace gpusim
