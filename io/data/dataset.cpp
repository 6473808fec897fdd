#include "io/data/dataset.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/errors.h"
#include "io/data/classes.h"
#include "io/data/idx_set.h"
#include "io/data/sampler.h"
#include "kernels/random.h"

namespace ringlet {

Split::Split(std::shared_ptr<const Dataset> whole) : dataset(std::move(whole)), rows(dataset->size()) {
  std::iota(rows.begin(), rows.end(), 0);
}

Data load_data(const std::string& path, const DataOptions& options) {
  Data data = load_idx_set(path);
  data.classes = count_classes(data, options.classes);
  for (int64_t label = 0; label < data.classes; ++label) data.class_names.push_back(std::to_string(label));
  hold_out(data, options);
  return data;
}

std::vector<int64_t> broken_rows(const Data& data, const Split& split, int64_t first, int64_t stride) {
  std::vector<int64_t> broken;
  std::vector<uint8_t> sample(data.sample_bytes());
  for (int64_t place = first; place < split.size(); place += stride) {
    try {
      split.dataset->read(split.rows[place], sample);
    } catch (const Error&) {
      broken.push_back(split.rows[place]);
    }
  }
  return broken;
}

std::string fingerprint(const Data& data) {
  uLong checksum = 0;
  for (const Split* split : {&data.train, &data.validation, &data.test}) {
    for (const int64_t row : split->rows) {
      const int32_t label = split->dataset->label(row);
      checksum = crc32(checksum, reinterpret_cast<const Bytef*>(&label), sizeof(label));
    }
  }
  return fmt::format("{}/{}/{} images of {}x{}x{} with label checksum {:08x}", data.train.size(),
                     data.validation.size(), data.test.size(), data.height, data.width, data.channels, checksum);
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
