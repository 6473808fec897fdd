#include "io/dataset.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/errors.h"
#include "io/classes.h"
#include "io/idx_set.h"
#include "io/sampler.h"
#include "kernels/random.h"

namespace ringlet {

Split::Split(std::shared_ptr<const Dataset> whole) : dataset(std::move(whole)), rows(dataset->size()) {
  std::iota(rows.begin(), rows.end(), 0);
}

Data load_data(const std::string& path, std::optional<int64_t> classes) {
  Data data = load_idx_set(path);
  data.classes = count_classes(data, classes);
  return data;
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

void hold_out(Data& data, double amount, uint64_t seed) {
  if (amount == 0) return;
  if (!data.validation.empty())
    throw bad_input("--val-split {}: {} has a validation split already", amount, data.location);
  const int64_t total = data.train.size();
  const double count = amount < 1 ? std::max(1.0, std::round(amount * static_cast<double>(total))) : amount;
  if (count >= static_cast<double>(total)) {
    throw bad_input("--val-split {} leaves none of the {} rows to train on", amount, total);
  }

  std::vector<int64_t>& rows = data.train.rows;
  shuffle(rows, seed, kSplitStream, 0);
  data.validation.dataset = data.train.dataset;
  data.validation.rows.assign(rows.end() - static_cast<int64_t>(count), rows.end());
  rows.resize(total - data.validation.size());
  std::ranges::sort(rows);
  std::ranges::sort(data.validation.rows);
}

}  // namespace ringlet
