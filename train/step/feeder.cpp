#include "train/step/feeder.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>

#include "engine/parameters.h"
#include "kernels/backend.h"
#include "ops/ops.h"

namespace ringlet {
namespace {

constexpr int64_t kResidentShare = 4;  // A data set may take one part in this many of a GPU's free memory.
constexpr size_t kPartsAhead = 2;

Span share_of(int64_t places, const Group& group) {
  return {ceil_div(places * group.rank(), group.size()), ceil_div(places * (group.rank() + 1), group.size())};
}

}  // namespace

Feeder::Feeder(Context& cx, const Data& data, const Split& split, const Problem& problem, const Options& options,
               const Group& group, const Placement& placement)
    : cx_(cx),
      dataset_(*split.dataset),
      problem_(problem),
      options_(options),
      sampler_(split.rows, options.batch_size, options.shuffle_seed, options.start),
      share_(share_of(std::min(options.batch_size, split.size()), group)),
      source_{std::max<int64_t>(ceil_div(share_.size(), options.passes), 1), data.height, data.width, data.channels},
      answers_(cx.empty({source_.n, 1}, problem.is_regression() ? DType::f32 : DType::i32)),
      prefetcher_(dataset_.in_memory() ? 0 : placement.threads, source_.n, data.sample_bytes()) {
  if (problem.is_table()) {
    samples_ = cx.empty(problem.input(source_.n));
  } else if (placement.has_own_gpu() && dataset_.in_memory() &&
             split.size() * data.sample_bytes() <= cx.backend().free_bytes() / kResidentShare) {
    resident_rows_ = split.rows;
    std::ranges::sort(resident_rows_);
    put_all_on_device();
  } else {
    sender_ = cx.backend().fork();
    picks_ = cx.empty({source_.n, 1}, DType::i32);
    samples_ = cx.empty({2 * source_.n, source_.h, source_.w, source_.c}, DType::u8);
    next_half_free_ = cx.backend().mark();  // The pool may have lent its memory to a kernel that is still running.
  }
}

void Feeder::put_all_on_device() {
  const int64_t image_bytes = source_.h * source_.w * source_.c;
  picks_ = cx_.empty({source_.n, 1}, DType::i32);
  samples_ = cx_.empty({std::ssize(resident_rows_), source_.h, source_.w, source_.c}, DType::u8);
  for_each_piece(samples_, [&](const Tensor& piece, int64_t first) {
    std::vector<uint8_t> pixels(piece.size(0) * image_bytes);
    for (int64_t i = 0; i < piece.size(0); ++i) {
      dataset_.read(resident_rows_[first / image_bytes + i], std::span(pixels).subspan(i * image_bytes, image_bytes));
    }
    piece.upload(pixels);
  });
}

void Feeder::request_next() {
  const int64_t step = options_.start.step + requests_ / options_.passes + 1;
  if (options_.last_step && step > *options_.last_step) return;
  const std::span<const int64_t> batch = sampler_.batch(step);
  const int64_t first = share_.begin + requests_++ % options_.passes * source_.n;
  const Span places = clip(first, source_.n, std::min(share_.end, std::ssize(batch)));
  Part part{{.step = step, .first_sample = first, .samples = std::ssize(batch)}};
  for (int64_t place = places.begin; place < places.end; ++place) part.rows.push_back(batch[place]);
  part.state.rows = std::ssize(part.rows);

  requested_.push_back(part);
  if (!resident_rows_.empty()) return;
  for (const int64_t row : part.rows) dataset_.prefetch(row);
  prefetcher_.request(std::ssize(part.rows), [this, rows = part.rows](int64_t index, std::span<uint8_t> sample) {
    dataset_.read(rows[index], sample);
  });
}

Feeder::Part Feeder::next() {
  const auto began = std::chrono::steady_clock::now();
  for (size_t waiting = requested_.size(); waiting <= kPartsAhead; ++waiting) request_next();
  Part part = std::move(requested_.front());
  requested_.pop_front();
  const std::vector<uint8_t> bytes = resident_rows_.empty() ? prefetcher_.take() : std::vector<uint8_t>();
  seconds_waited_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();

  send_answers(part.rows);
  if (problem_.is_table()) {
    send_features(bytes);
  } else if (resident_rows_.empty()) {
    send_images(bytes);
  } else {
    std::vector<int32_t> picks(source_.n, 0);
    std::ranges::transform(part.rows, picks.begin(), [&](int64_t row) {
      return std::ranges::lower_bound(resident_rows_, row) - resident_rows_.begin();
    });
    picks_.upload(picks);
  }
  return part;
}

void Feeder::send_answers(const std::vector<int64_t>& rows) {
  if (problem_.is_regression()) {
    std::vector<float> targets(source_.n, kNoTarget);
    std::ranges::transform(rows, targets.begin(), [&](int64_t row) { return dataset_.target(row); });
    answers_.upload(targets);
  } else {
    std::vector<int32_t> labels(source_.n, kNoLabel);
    std::ranges::transform(rows, labels.begin(), [&](int64_t row) { return dataset_.label(row); });
    answers_.upload(labels);
  }
}

void Feeder::send_features(const std::vector<uint8_t>& bytes) {
  std::vector<float> features(bytes.size() / sizeof(float));
  std::memcpy(features.data(), bytes.data(), bytes.size());
  samples_.upload(features);
}

void Feeder::send_images(const std::vector<uint8_t>& bytes) {
  const View half = samples_.view().some_rows(next_half_ * source_.pixels(), source_.pixels());
  sender_->wait_for(next_half_free_);
  sender_->upload(bytes.data(), half.data, std::ssize(bytes));
  next_half_free_ = cx_.backend().mark();  // The part before, which reads the other half, has been enqueued by now.
  cx_.backend().wait_for(sender_->mark());

  std::vector<int32_t> picks(source_.n);
  std::iota(picks.begin(), picks.end(), next_half_ * source_.n);
  picks_.upload(picks);
  next_half_ = 1 - next_half_;
}

Tensor Feeder::inputs() const {
  if (problem_.is_table()) return samples_;
  return prepare_batch(cx_, samples_, {problem_.height, problem_.width}, picks_, options_.augmentation);
}

Tensor Feeder::loss(const Tensor& outputs) const {
  if (const Shape needed{source_.n, problem_.outputs()}; outputs.shape() != needed)
    throw bad_input("the network gives {}, but the data needs {}", to_string(outputs.shape()), to_string(needed));
  if (problem_.is_regression()) return mse(cx_, outputs, answers_);
  return cross_entropy(cx_, outputs, answers_, options_.label_smoothing);
}

}  // namespace ringlet
