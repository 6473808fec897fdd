#include "io/data/fingerprint.h"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/errors.h"
#include "io/checksum.h"
#include "io/data/adapted.h"
#include "io/data/image_set.h"

namespace ringlet {
namespace {

// What is the same on every machine: image files as they are, since decoders may differ.
std::string stored_bytes(const Dataset& dataset, int64_t row, int64_t sample_bytes) {
  const auto* adapted = dynamic_cast<const Adapted*>(&dataset);
  if (const auto* images = dynamic_cast<const ImageSet*>(adapted != nullptr ? &adapted->source() : &dataset)) {
    try {
      return images->stored_bytes(row);
    } catch (const Error&) {
      return "";  // It is for training to refuse or to skip this row.
    }
  }
  std::vector<uint8_t> sample(sample_bytes);
  dataset.read(row, sample);
  return {sample.begin(), sample.end()};
}

}  // namespace

std::string fingerprint(const Data& data) {
  constexpr int64_t kCompared = 32;
  uint32_t labels = 0;
  uint32_t samples = 0;
  for (const Split* split : {&data.train, &data.validation, &data.test}) {
    for (const int64_t row : split->rows) {
      const std::array values{split->dataset->label(row), std::bit_cast<int32_t>(split->dataset->target(row))};
      labels = crc32c({reinterpret_cast<const char*>(values.data()), sizeof(values)}, labels);
    }
    const int64_t count = std::min(kCompared, split->size());
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = split->rows[i * split->size() / count];
      samples = crc32c(stored_bytes(*split->dataset, row, data.sample_bytes()), samples);
    }
  }
  const std::string kind = data.table ? fmt::format("rows of {} inputs", data.table->features())
                                      : fmt::format("images of {}x{}x{}", data.height, data.width, data.channels);
  return fmt::format("{}/{}/{} {} with label checksum {:08x} and sample checksum {:08x}", data.train.size(),
                     data.validation.size(), data.test.size(), kind, labels, samples);
}

}  // namespace ringlet
