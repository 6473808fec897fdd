#include "io/data/dataset.h"

#include <numeric>

#include "engine/errors.h"

namespace ringlet {

Split::Split(std::shared_ptr<const Dataset> whole) : dataset(std::move(whole)), rows(dataset->size()) {
  std::iota(rows.begin(), rows.end(), 0);
}

void Data::require_shape(Extent size, int64_t channel_count, const std::string& file) {
  if (channels == 0) std::tie(height, width, channels) = std::tie(size.h, size.w, channel_count);
  if (Extent(height, width) == size && channels == channel_count) return;
  throw bad_input("{}: its images are {}x{}x{}, but the others are {}x{}x{}", file, size.h, size.w, channel_count,
                  height, width, channels);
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

}  // namespace ringlet
