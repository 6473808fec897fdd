#include "tools/gpusim/machine/global_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "tools/gpusim/failure.h"
#include "tools/gpusim/ptx/module.h"

namespace gpusim {
namespace {

// Addresses are never used twice, and allocations lie far apart, so that a stray pointer hits nothing.
constexpr uint64_t kArenaBytes = 1ULL << 42;
constexpr uint64_t kGap = 1 << 20;
constexpr uint64_t kPage = 4096;

uint64_t arena = 0;
struct sigaction earlier_handler;

uint8_t* map_pages(uint64_t size, int protection = PROT_READ | PROT_WRITE) {
  void* pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? nullptr : static_cast<uint8_t*>(pages);
}

uint64_t mapped_bytes(const Allocation& allocation) { return allocation.size + allocation.size / 8 + kPage; }

// Returning repeats the access, which then crashes where a debugger can see it.
void explain_crash(int /*signal*/, siginfo_t* info, void* /*context*/) {
  constexpr std::string_view kMessage = "gpusim: the host touched device memory; copy it with cudaMemcpy\n";
  if (address_of(info->si_addr) - arena < kArenaBytes)
    std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  sigaction(SIGSEGV, &earlier_handler, nullptr);
}

}  // namespace

bool Allocation::is_written(uint64_t first, uint64_t count) const {
  if (written == nullptr) return true;
  uint64_t at = first - address;
  for (const uint64_t end = at + count; at < end;) {
    const bool whole_byte = at % 8 == 0 && end - at >= 8;
    if (whole_byte ? written[at / 8] != 0xFF : (written[at / 8] >> at % 8 & 1) == 0) return false;
    at += whole_byte ? 8 : 1;
  }
  return true;
}

void Allocation::set_written(uint64_t first, uint64_t count, bool value) const {
  if (written == nullptr) return;
  uint64_t at = first - address;
  for (const uint64_t end = at + count; at < end;) {
    if (at % 8 == 0 && end - at >= 8) {
      std::memset(written + at / 8, value ? 0xFF : 0, (end - at) / 8);
      at += (end - at) / 8 * 8;
    } else {
      written[at / 8] = (written[at / 8] & ~(1 << at % 8)) | (value ? 1 << at % 8 : 0);
      ++at;
    }
  }
}

GlobalMemory::GlobalMemory() {
  arena = address_of(map_pages(kArenaBytes, PROT_NONE));
  if (arena == 0) fail("cannot reserve {} GiB of address space; is there a ulimit -v?", kArenaBytes >> 30);
  next_address_ = arena + kGap;

  struct sigaction handler{};
  handler.sa_sigaction = explain_crash;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

const Allocation* GlobalMemory::allocate(uint64_t size, Allocation::Kind kind, int owner) {
  if (size >= arena + kArenaBytes - next_address_) return nullptr;
  Allocation allocation{.size = size, .kind = kind, .owner = owner};
  allocation.bytes = map_pages(mapped_bytes(allocation));
  if (allocation.bytes == nullptr) return nullptr;
  if (kind == Allocation::device) allocation.written = allocation.bytes + round_up(size, 8);
  allocation.address = allocation.on_device() ? next_address_ : address_of(allocation.bytes);
  if (allocation.on_device()) next_address_ += round_up(size, kPage) + kGap;
  return &(allocations_[allocation.address] = allocation);
}

void GlobalMemory::adopt(void* host, uint64_t size, int owner) {
  allocations_[address_of(host)] = {address_of(host), size, Allocation::registered, owner, static_cast<uint8_t*>(host)};
}

void GlobalMemory::release(uint64_t address) {
  const Allocation allocation = allocations_.extract(address).mapped();
  if (allocation.kind != Allocation::registered) munmap(allocation.bytes, mapped_bytes(allocation));
  if (allocation.on_device()) freed_[address] = allocation.size;
}

const Allocation* GlobalMemory::find(uint64_t address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}

bool GlobalMemory::is_device_address(uint64_t address) const { return address >= arena && address < next_address_; }

uint64_t GlobalMemory::bytes_on(int device) const {
  uint64_t total = 0;
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.on_device() && allocation.owner == device) total += allocation.size;
  }
  return total;
}

std::string GlobalMemory::describe(uint64_t address) const {
  for (const auto& [first, size] : freed_) {
    if (address - first < size) return fmt::format("in an allocation of {} bytes that was freed", size);
  }
  const Allocation* inside = find(address);
  if (inside != nullptr)
    return fmt::format("at byte {} of an allocation of {} bytes", address - inside->address, inside->size);
  for (const auto& [first, allocation] : allocations_) {
    const uint64_t size = allocation.size;
    if (address - (first + size) < kGap / 2) {
      return fmt::format("{} bytes past the end of an allocation of {} bytes", address - (first + size), size);
    }
    if (first - address < kGap / 2)
      return fmt::format("{} bytes before an allocation of {} bytes", first - address, size);
  }
  return is_device_address(address) ? "in no allocation" : "which is not device, managed or pinned memory";
}

void GlobalMemory::copy(void* to, const void* from, uint64_t count) const {
  if (count == 0) return;
  const auto checked = [&](const void* pointer) {
    const Allocation* allocation = find(address_of(pointer));
    if (allocation == nullptr ? is_device_address(address_of(pointer))
                              : !allocation->holds(address_of(pointer), count)) {
      fail("out of bounds: a copy of {} bytes at {}, {}", count, pointer, describe(address_of(pointer)));
    }
    return allocation;
  };
  const Allocation* source = checked(from);
  const Allocation* target = checked(to);
  if (source != nullptr) record(address_of(from), count, false);
  if (target != nullptr) record(address_of(to), count, true);
  uint8_t* bytes = target != nullptr ? target->at(address_of(to)) : static_cast<uint8_t*>(to);
  std::memmove(bytes, source != nullptr ? source->at(address_of(from)) : from, count);
  if (source == nullptr || source->is_written(address_of(from), count)) {
    if (target != nullptr) target->set_written(address_of(to), count);
    return;
  }
  for (uint64_t offset = 0; offset < count; ++offset) {
    const bool written = source->is_written(address_of(from) + offset, 1);
    if (!written) bytes[offset] = 0xFF;
    if (target != nullptr) target->set_written(address_of(to) + offset, 1, written);
  }
}

void GlobalMemory::fill(void* to, int value, uint64_t count) const {
  const Allocation* target = find(address_of(to));
  if (target == nullptr) fail("out of bounds: a memset at {}, {}", to, describe(address_of(to)));
  record(address_of(to), count, true);
  std::memset(target->at(address_of(to)), value, count);
  target->set_written(address_of(to), count);
}

}  // namespace gpusim
