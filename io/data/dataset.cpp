#include "io/data/dataset.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "engine/errors.h"
#include "io/checksum.h"
#include "io/data/adapted.h"
#include "io/data/image_set.h"
#include "io/data/sampler.h"
#include "kernels/random.h"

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

Split::Split(std::shared_ptr<const Dataset> whole) : dataset(std::move(whole)), rows(dataset->size()) {
  std::iota(rows.begin(), rows.end(), 0);
}

std::vector<int64_t> broken_rows(const Data& data, const Split& split, int64_t first, int64_t stride) {
  std::vector<int64_t> broken;
  std::vector<uint8_t> sample(data.sample_bytes());
  for (int64_t place = first; place < split.size(); place += stride) {
    try {
      split.dataset->read(split.rows[place], sample);
    } catch (const Error& error) {
      if (error.cause() != Error::Cause::bad_input) throw;
      broken.push_back(split.rows[place]);
    }
  }
  return broken;
}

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

void hold_out(Data& data, const DataOptions& options) {
  constexpr double kDefaultShare = 0.2;
  const bool wants_some = options.purpose == Purpose::training && data.validation.empty() && data.test.empty();
  const double amount = data.val_split = options.val_split.value_or(wants_some ? kDefaultShare : 0);
  if (amount > 1 && amount != std::floor(amount))
    throw bad_input("--val-split must be a fraction below 1 or a whole count, not {}", amount);
  if (amount == 0) return;
  if (!data.validation.empty())
    throw bad_input("--val-split {}: {} has a validation split already", amount, data.location);
  const int64_t total = data.train.size();
  const double count = amount < 1 ? std::max(1.0, std::round(amount * static_cast<double>(total))) : amount;
  if (count >= static_cast<double>(total)) {
    throw bad_input("--val-split {} leaves none of the {} rows to train on", amount, total);
  }

  std::vector<int64_t>& rows = data.train.rows;
  shuffle(rows, options.seed, kSplitStream, 0);
  data.validation.dataset = data.train.dataset;
  data.validation.rows.assign(rows.end() - static_cast<int64_t>(count), rows.end());
  rows.resize(total - data.validation.size());
  std::ranges::sort(rows);
  std::ranges::sort(data.validation.rows);
}

}  // namespace ringlet
