#include "train/feeder.h"

#include <algorithm>

#include "engine/parameters.h"
#include "ops/ops.h"

namespace ringlet {
namespace {

constexpr int64_t kResidentShare = 4;  // A data set may take one part in this many of a GPU's free memory.

Span share_of(int64_t places, const Group& group) {
  return {ceil_div(places * group.rank(), group.size()), ceil_div(places * (group.rank() + 1), group.size())};
}

}  // namespace

Feeder::Feeder(Context& cx, const Data& data, const Split& split, const Problem& problem, int64_t batch_size,
               const Group& group, const Placement& placement)
    : cx_(cx),
      dataset_(*split.dataset),
      places_(share_of(std::min(batch_size, split.size()), group)),
      source_{std::max<int64_t>(places_.size(), 1), data.height, data.width, data.channels},
      size_(problem.height, problem.width),
      labels_(cx.empty({source_.n, 1}, DType::i32)) {
  const int64_t image_bytes = data.height * data.width * data.channels;
  if (placement.has_own_gpu() && dataset_.size() * image_bytes <= cx.backend().free_bytes() / kResidentShare) {
    put_all_on_device();
    return;
  }
  sender_ = cx.backend().fork();
  pixels_.resize(source_.n * image_bytes);
  bytes_ = cx.empty(shape_of(source_), DType::u8);
  incoming_ = cx.empty(shape_of(source_), DType::u8);
  incoming_free_ = cx.backend().mark();  // The pool may have lent its memory to a kernel that is still running.
}

void Feeder::put_all_on_device() {
  const int64_t image_bytes = source_.h * source_.w * source_.c;
  picks_ = cx_.empty({source_.n, 1}, DType::i32);
  bytes_ = cx_.empty({dataset_.size(), source_.h, source_.w, source_.c}, DType::u8);
  for_each_piece(bytes_, [&](const Tensor& piece, int64_t first) {
    std::vector<uint8_t> pixels(piece.size(0) * image_bytes);
    for (int64_t i = 0; i < piece.size(0); ++i) {
      dataset_.read(first / image_bytes + i, std::span(pixels).subspan(i * image_bytes, image_bytes));
    }
    piece.upload(pixels);
  });
}

void Feeder::send(std::span<const int64_t> own_rows) {
  const int64_t image_bytes = std::ssize(pixels_) / source_.n;
  for (int64_t i = 0; i < std::ssize(own_rows); ++i)
    dataset_.read(own_rows[i], std::span(pixels_).subspan(i * image_bytes, image_bytes));

  sender_->wait_for(incoming_free_);
  sender_->upload(pixels_.data(), incoming_.view().data, std::ssize(pixels_));
  cx_.backend().wait_for(sender_->mark());
  cx_.backend().copy(incoming_.view(), bytes_.view());
  incoming_free_ = cx_.backend().mark();
}

// The image at a place without a label makes no difference, so it is left as it is.
void Feeder::load(std::span<const int64_t> rows) {
  const int64_t first = std::min(places_.begin, std::ssize(rows));
  const std::span<const int64_t> own_rows = rows.subspan(first, std::min(places_.end, std::ssize(rows)) - first);

  std::vector<int32_t> labels(source_.n, kNoLabel);
  std::ranges::transform(own_rows, labels.begin(), [&](int64_t row) { return dataset_.label(row); });
  labels_.upload(labels);
  if (!picks_) return send(own_rows);

  std::vector<int32_t> picks(source_.n, 0);
  std::ranges::copy(own_rows, picks.begin());
  picks_.upload(picks);
}

Tensor Feeder::images() const { return prepare_batch(cx_, bytes_, size_, picks_); }

}  // namespace ringlet
