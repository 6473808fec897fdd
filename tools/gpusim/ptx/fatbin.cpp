#include "tools/gpusim/ptx/fatbin.h"

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "tools/gpusim/failure.h"

namespace gpusim {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243B1;
constexpr uint32_t kHeaderMagic = 0xBA55ED50;
constexpr uint16_t kPtx = 1;
constexpr uint16_t kElf = 2;
constexpr uint64_t kOneArchitectureOnly = 0x100000;  // A target such as sm_90a.

template <class T>
T field(const char* base, size_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), base + offset, sizeof value);
  return value;
}

struct Entry {
  uint16_t kind;
  int version;
  bool one_architecture_only;
  bool compressed;
  std::string_view payload;
};

// NVIDIA does not document the format. These are the fields that matter, by byte offset:
//   wrapper   0 magic number, 8 address of the header
//   header    0 magic number, 6 its own size, 8 size of the entries that follow it
//   entry     0 kind, 4 its own size, 8 size of the payload that follows it, 16 compressed size, 28 version, 40 flags
std::vector<Entry> entries_of(const void* wrapper) {
  const auto* bytes = static_cast<const char*>(wrapper);
  const auto* header = field<const char*>(bytes, 8);
  if (field<uint32_t>(bytes, 0) != kWrapperMagic || field<uint32_t>(header, 0) != kHeaderMagic) {
    fail("not supported: a fatbin with the magic number {:#x}", field<uint32_t>(bytes, 0));
  }
  std::vector<Entry> entries;
  const char* entry = header + field<uint16_t>(header, 6);
  for (const char* end = entry + field<uint64_t>(header, 8); entry < end;) {
    const std::string_view payload(entry + field<uint32_t>(entry, 4), field<uint64_t>(entry, 8));
    entries.push_back({.kind = field<uint16_t>(entry, 0),
                       .version = field<int32_t>(entry, 28),
                       .one_architecture_only = (field<uint64_t>(entry, 40) & kOneArchitectureOnly) != 0,
                       .compressed = field<uint32_t>(entry, 16) != 0,
                       .payload = payload});
    entry = payload.data() + payload.size();
  }
  return entries;
}

// The section ".nv.info" is a list of attributes: format, name, 16-bit size, and in one format that many bytes.
int register_count_in(std::span<const char> image, std::string_view kernel) {
  constexpr uint32_t kInfoSection = SHT_LOPROC;
  constexpr char kSizedFormat = 4;
  constexpr char kRegisterCount = 0x2f;  // Its bytes are a symbol's index and the count.

  const char* elf = image.data();
  const auto header = field<Elf64_Ehdr>(elf, 0);
  const auto section = [&](size_t index) {
    return field<Elf64_Shdr>(elf, header.e_shoff + index * header.e_shentsize);
  };
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr info = section(index);
    if (info.sh_type != kInfoSection) continue;
    const Elf64_Shdr symbols = section(info.sh_link);
    const char* names = elf + section(symbols.sh_link).sh_offset;
    for (const char* at = elf + info.sh_offset; at < elf + info.sh_offset + info.sh_size;) {
      if (at[0] == kSizedFormat && at[1] == kRegisterCount) {
        const auto symbol = field<Elf64_Sym>(elf, symbols.sh_offset + field<uint32_t>(at, 4) * sizeof(Elf64_Sym));
        if (kernel == names + symbol.st_name) return field<int32_t>(at, 8);
      }
      at += 4 + (at[0] == kSizedFormat ? field<uint16_t>(at, 2) : 0);
    }
  }
  return 0;
}

}  // namespace

std::string_view find_ptx(const void* wrapper, int version) {
  const std::vector<Entry> entries = entries_of(wrapper);
  const Entry* best = nullptr;
  bool any_ptx = false;
  for (const Entry& entry : entries) {
    if (entry.kind != kPtx) continue;
    any_ptx = true;
    const bool runs = entry.one_architecture_only ? entry.version == version : entry.version <= version;
    if (runs && (best == nullptr || entry.version > best->version || entry.one_architecture_only)) best = &entry;
  }
  if (!any_ptx) fail("the program holds no PTX; build it with -arch=sm_80 or code=compute_80, and without -rdc");
  if (best == nullptr) return {};
  if (best->compressed) fail("the program's PTX is compressed; build it with --no-compress");
  return best->payload.substr(0, best->payload.find('\0'));
}

int find_register_count(const void* wrapper, int version, std::string_view kernel) {
  for (const Entry& entry : entries_of(wrapper)) {
    if (entry.kind == kElf && entry.version == version && !entry.compressed) {
      return register_count_in(entry.payload, kernel);
    }
  }
  return 0;
}

}  // namespace gpusim
