// Any bytes, as a model file, either load or are refused with an Error.
#include "io/model/description.h"
#include "io/model/safetensors.h"
#include "tests/fuzz/harness.h"

namespace ringlet {
namespace {

void check(std::string_view bytes) {
  const std::string& path = as_file(bytes);
  load_or_refuse([&] {
    SafetensorsReader file(path);
    for (const auto& tensor : file.tensors()) {
      const int64_t count = element_count(tensor.second.shape);
      load_or_refuse([&] { require(std::ssize(file.read(tensor.first, 0, count)) == count); });
    }
    load_or_refuse([&] { file.verify_checksum(); });
    description_from(file.metadata(), path);
  });
}

// A mutation that changes the header's length would otherwise never get as far as the header.
std::string with_true_header_length(std::string bytes) {
  const size_t last = bytes.rfind('}');
  if (last == std::string::npos || last < sizeof(uint64_t)) return bytes;
  const uint64_t length = last + 1 - sizeof(length);
  return bytes.replace(0, sizeof(length), reinterpret_cast<const char*>(&length), sizeof(length));
}

}  // namespace
}  // namespace ringlet

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string file(bytes, bytes + size);
  ringlet::check(file);
  ringlet::check(ringlet::with_true_header_length(file));
  return 0;
}
