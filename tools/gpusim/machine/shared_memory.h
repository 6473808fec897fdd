// One block's shared memory, which checks every access for bounds, initialisation, races and missing waits or fences.
#pragma once

#include <vector>

#include "tools/gpusim/machine/kernel.h"
#include "tools/gpusim/machine/ordering.h"

namespace gpusim {

// Who accesses memory, and in which epoch: the warp's own, or one of asynchronous work that it issued.
struct Accessor {
  Warp& warp;
  const Instruction& instruction;
  Epoch epoch;
  bool atomic = false;  // Atomic and volatile accesses do not race with each other.
};

class SharedMemory {
 public:
  SharedMemory(const Kernel& kernel, uint32_t dynamic_bytes);

  void reset();  // For the next block.

  // Lane i moves `size` bytes, at most 16, between its address and `data + i * size`.
  void load(const Accessor& who, const Lanes<uint32_t>& addresses, Mask lanes, uint32_t size, uint8_t* data);
  void store(const Accessor& who, const Lanes<uint32_t>& addresses, Mask lanes, uint32_t size, const uint8_t* data);

  void check_bounds(int lane, uint32_t address, uint32_t size, std::string_view verb) const;

 private:
  // An access: its epoch, whether it was atomic, and its lane. Stamps below a warp's `settled` stamp are from before
  // the block's last __syncthreads, so one comparison clears nearly every access. The top bit opts out of that, for
  // asynchronous work and other blocks.
  using Stamp = uint32_t;
  struct Access;

  Access begin(const Accessor& who, uint32_t size, bool writes) const;
  template <uint32_t kSize, uint32_t kCells>
  void load_lanes(Access& access, const Lanes<uint32_t>& addresses, Mask lanes, uint8_t* data);
  template <uint32_t kSize, uint32_t kCells>
  void store_lanes(Access& access, const Lanes<uint32_t>& addresses, Mask lanes, const uint8_t* data);
  void check_read(Access& access, int lane, uint32_t address) const;
  void check_write(Access& access, int lane, uint32_t address, const uint8_t* data) const;
  void check_after_write(Access& access, int lane, uint32_t cell, bool same_value) const;
  [[noreturn]] void report(const Access& access, int lane, uint32_t cell, Stamp earlier, bool earlier_wrote) const;

  const Kernel& kernel_;
  uint32_t cell_size_;  // Bytes for each entry of the vectors below.
  std::vector<SharedVariable> variables_;
  std::vector<uint8_t> bytes_;
  std::vector<Stamp> last_write_;
  std::vector<const Instruction*> writer_;
  // Of all reads since the last write or barrier, two are kept. A thread that then writes is rarely both of them.
  std::vector<Stamp> first_read_;
  std::vector<Stamp> last_read_;
};

}  // namespace gpusim
