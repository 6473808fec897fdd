#include "io/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>

#include <bit>

#include "io/data/byte_store.h"

namespace ringlet {

uint32_t crc32c(std::string_view bytes, uint32_t before) {
  constexpr size_t kLongestCall = size_t{1} << 30;  // ISA-L takes the length as an int.
  uint32_t state = ~before;
  for (size_t first = 0; first < bytes.size(); first += kLongestCall) {
    const std::string_view part = bytes.substr(first, kLongestCall);
    state = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())), static_cast<int>(part.size()),
                        state);
  }
  return ~state;
}

uint64_t crc64(std::string_view bytes, uint64_t before) {
  return crc64_ecma_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

uint64_t crc64_of_file(const std::filesystem::path& path) {
  const InputFile file(path);
  std::string piece(1 << 20, '\0');
  uint64_t checksum = 0;
  for (int64_t offset = 0; offset < file.size(); offset += std::ssize(piece)) {
    piece.resize(std::min(std::ssize(piece), file.size() - offset));
    file.read(offset, piece.data(), std::ssize(piece));
    checksum = crc64(piece, checksum);
  }
  return checksum;
}

uint32_t masked_crc32c(std::string_view bytes) { return std::rotr(crc32c(bytes), 15) + 0xA282EAD8; }

}  // namespace ringlet
