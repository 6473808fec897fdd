// All memory that a GPU can address. Device addresses lie in pages that the host cannot touch; their bytes are kept
// elsewhere, with a bit for each that tells whether it was ever written.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tools/gpusim/machine/footprint.h"

namespace gpusim {

struct Allocation {
  enum Kind : uint8_t { device, variable, managed, pinned, registered };

  uint64_t address = 0;
  uint64_t size = 0;
  Kind kind = device;
  int owner = 0;  // The device that was current.
  uint8_t* bytes = nullptr;
  uint8_t* written = nullptr;  // Null where the host writes unseen, or everything has an initial value.

  bool on_device() const { return kind == device || kind == variable; }
  bool holds(uint64_t first, uint64_t count) const { return count <= size && first - address <= size - count; }
  uint8_t* at(uint64_t where) const { return bytes + (where - address); }

  bool is_written(uint64_t first, uint64_t count) const;
  void set_written(uint64_t first, uint64_t count, bool value = true) const;
};

class GlobalMemory {
 public:
  GlobalMemory();

  const Allocation* allocate(uint64_t size, Allocation::Kind kind, int owner);  // Null if the host has no room.
  void adopt(void* host, uint64_t size, int owner);                             // For cudaHostRegister.
  void release(uint64_t address);

  const Allocation* find(uint64_t address) const;
  bool is_device_address(uint64_t address) const;  // Allocated or not.
  uint64_t bytes_on(int device) const;
  std::string describe(uint64_t address) const;  // "4 bytes past the end of an allocation of 400 bytes"

  // Copies between any two kinds of memory, pageable included. Bytes that were never written stay so on the device,
  // and reach the host as 0xFF, which is NaN in every floating-point type.
  void copy(void* to, const void* from, uint64_t count) const;
  void fill(void* to, int value, uint64_t count) const;

  void record(uint64_t address, uint64_t size, bool writes) const {
    if (footprint != nullptr) footprint->add(address, size, writes);
  }

  Footprint* footprint = nullptr;  // Set while work runs that is not ordered with some other work.

 private:
  std::map<uint64_t, Allocation> allocations_;
  std::map<uint64_t, uint64_t> freed_;  // Address and size.
  uint64_t next_address_;
};

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }  // NOLINT(*-no-int-to-ptr)

}  // namespace gpusim
