#include "train/feeder.h"

#include <algorithm>

#include "ops/ops.h"

namespace ringlet {
namespace {

Span share_of(int64_t places, const Group& group) {
  return {ceil_div(places * group.rank(), group.size()), ceil_div(places * (group.rank() + 1), group.size())};
}

}  // namespace

Feeder::Feeder(const Data& data, const Split& split, const Problem& problem, int64_t batch_size, const Group& group)
    : dataset_(*split.dataset),
      places_(share_of(std::min(batch_size, split.size()), group)),
      source_{std::max<int64_t>(places_.size(), 1), data.height, data.width, data.channels},
      size_(problem.height, problem.width),
      pixels_(source_.pixels() * source_.c),
      labels_(source_.n) {}

Batch Feeder::load(Context& cx, std::span<const int64_t> rows) {
  const int64_t image_bytes = std::ssize(pixels_) / source_.n;
  for (int64_t i = 0; i < source_.n; ++i) {
    const std::span<uint8_t> image = std::span(pixels_).subspan(i * image_bytes, image_bytes);
    if (const int64_t place = places_.begin + i; place < std::min(places_.end, std::ssize(rows))) {
      dataset_.read(rows[place], image);
      labels_[i] = dataset_.label(rows[place]);
    } else {
      std::ranges::fill(image, 0);
      labels_[i] = kNoLabel;
    }
  }

  const Tensor bytes = cx.empty(shape_of(source_), DType::u8);
  const Tensor labels = cx.empty({source_.n, 1}, DType::i32);
  bytes.upload(pixels_);
  labels.upload(labels_);
  return {prepare_batch(cx, bytes, size_), labels};
}

}  // namespace ringlet
