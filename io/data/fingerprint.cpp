#include "io/data/fingerprint.h"

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/checksum.h"

namespace ringlet {
namespace {

// Gives what is the same on every machine: image files as they are, since decoders may differ.
std::string stored_sample(const Data& data, const Split& split, int64_t row) {
  if (std::optional<std::string> original = split.dataset->original(row)) return std::move(*original);
  std::string sample(data.sample_bytes(), '\0');
  split.dataset->read(row, {reinterpret_cast<uint8_t*>(sample.data()), sample.size()});
  return sample;
}

template <class Values>
std::string_view bytes_in(const Values& values) {
  return {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()};
}

std::array<int32_t, 2> answer_at(const Split& split, int64_t row) {
  return {split.dataset->label(row), std::bit_cast<int32_t>(split.dataset->target(row))};
}

uint64_t split_checksum(const Split& split, const RowChecksums& inputs, uint64_t before) {
  uint64_t checksum = crc64(bytes_in(inputs), before);
  for (const int64_t row : split.rows) checksum = crc64(bytes_in(answer_at(split, row)), checksum);
  return checksum;
}

std::string kind_of_rows(const Data& data) {
  return data.table ? fmt::format("rows of {} inputs", data.table->features())
                    : fmt::format("images of {}x{}x{}", data.height, data.width, data.channels);
}

}  // namespace

RowChecksums row_checksums(const Data& data, const Split& split) {
  RowChecksums checksums(split.size());
  std::ranges::transform(split.rows, checksums.begin(),
                         [&](int64_t row) { return crc64(stored_sample(data, split, row)); });
  return checksums;
}

DataChecksums data_checksums(const Data& data) {
  return {row_checksums(data, data.train), row_checksums(data, data.validation), row_checksums(data, data.test)};
}

// A table's rows are standardised, so a change of units or of names shows only in the encoding.
Fingerprint fingerprint(const Data& data, const DataChecksums& rows) {
  nlohmann::json meaning{{"classes", data.class_names}};
  if (data.table) meaning["table"] = *data.table;
  uint64_t training = crc64(bytes_in(nlohmann::json::to_cbor(meaning)));
  training = split_checksum(data.train, rows.train, training);
  training = split_checksum(data.validation, rows.validation, training);
  return {fmt::format("{} training and {} validation {} with checksum {:016x}", data.train.size(),
                      data.validation.size(), kind_of_rows(data), training),
          fmt::format("{} test rows with checksum {:016x}", data.test.size(), split_checksum(data.test, rows.test, 0))};
}

std::string sampled_fingerprint(const Data& data) {
  constexpr int64_t kCompared = 32;
  uint32_t labels = 0;
  uint32_t inputs = 0;
  for (const Split* split : {&data.train, &data.validation}) {
    for (const int64_t row : split->rows) labels = crc32c(bytes_in(answer_at(*split, row)), labels);
    const int64_t count = std::min(kCompared, split->size());
    for (int64_t i = 0; i < count; ++i)
      inputs = crc32c(stored_sample(data, *split, split->rows[i * split->size() / count]), inputs);
  }
  return fmt::format("{}/{}/0 {} with label checksum {:08x} and sample checksum {:08x}", data.train.size(),
                     data.validation.size(), kind_of_rows(data), labels, inputs);
}

}  // namespace ringlet
