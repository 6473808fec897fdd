// Any bytes, as a TFRecord file, either load or are refused with an Error. Decoding images is libvips's affair.
#include <cstring>

#include "io/checksum.h"
#include "io/data/image_set.h"
#include "io/formats/format.h"
#include "tests/fuzz/harness.h"

namespace ringlet {
namespace {

void check(std::string_view bytes) {
  static const ModelDescription model{.problem = {4, 4, 3, 3}, .source_size = 4, .class_names = {"a", "b", "c"}};
  const DataOptions options{.purpose = Purpose::evaluation, .model = &model};
  load_or_refuse([&] {
    Labels labels;
    Listing listing{.files = {as_file(bytes)}, .named = true};
    Data data = kTfRecordFormat.load_images(listing, options, labels);
    const auto& records = dynamic_cast<const ImageSet&>(*data.train.dataset);
    std::vector<uint8_t> sample(data.sample_bytes());
    for (const int64_t row : data.train.rows) {
      require(records.label(row) >= 0);
      if (!records.encoded()) records.read(row, sample);
    }
    for (const auto& [label, index] : resolve_classes(data, labels, bytes.size() % 2 == 0 ? options : DataOptions{}))
      require(0 <= index && index < data.classes);
  });
}

// No mutation would get past the checksums by luck.
std::string with_true_checksums(std::string bytes) {
  const auto seal = [&](size_t first, size_t length) {
    const uint32_t checksum = masked_crc32c(std::string_view(bytes).substr(first, length));
    std::memcpy(&bytes[first + length], &checksum, sizeof(checksum));
    return first + length + sizeof(checksum);
  };
  constexpr size_t kFrameBytes = 16;
  for (size_t at = 0; at + kFrameBytes <= bytes.size();) {
    uint64_t length = 0;
    std::memcpy(&length, &bytes[at], sizeof(length));
    const bool fits = length <= bytes.size() - at - kFrameBytes;
    at = seal(at, sizeof(length));
    if (!fits) break;
    at = seal(at, length);
  }
  return bytes;
}

}  // namespace
}  // namespace ringlet

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string file(bytes, bytes + size);
  ringlet::check(file);
  ringlet::check(ringlet::with_true_checksums(file));
  return 0;
}
