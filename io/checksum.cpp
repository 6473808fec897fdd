#include "io/checksum.h"

#include <isa-l/crc.h>

#include <bit>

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

uint32_t masked_crc32c(std::string_view bytes) { return std::rotr(crc32c(bytes), 15) + 0xA282EAD8; }

}  // namespace ringlet
