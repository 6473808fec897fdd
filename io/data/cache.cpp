#include "io/data/cache.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

namespace ringlet {
namespace {

constexpr int64_t kEntryOverhead = 96;  // A node of the map, and what malloc adds.

class CachedDataset final : public Dataset {
 public:
  // `room` is the bytes that are left, for all splits together.
  CachedDataset(std::shared_ptr<const Dataset> source, std::shared_ptr<std::atomic<int64_t>> room)
      : source_(std::move(source)), room_(std::move(room)) {}

  int64_t size() const override { return source_->size(); }
  int32_t label(int64_t row) const override { return source_->label(row); }
  float target(int64_t row) const override { return source_->target(row); }
  bool in_memory() const override { return false; }
  std::string where(int64_t row) const override { return source_->where(row); }

  void read(int64_t row, std::span<uint8_t> sample) const override {
    std::unique_lock lock(mutex_);
    const auto entry = samples_.find(row);
    const bool is_cached = entry != samples_.end();
    lock.unlock();  // Entries never move or change.
    if (is_cached) {
      std::ranges::copy(entry->second, sample.begin());
      return;
    }
    source_->read(row, sample);
    lock.lock();
    const int64_t room_left = *room_ -= std::ssize(sample) + kEntryOverhead;
    if (room_left >= 0) samples_.try_emplace(row, sample.begin(), sample.end());
  }

 private:
  std::shared_ptr<const Dataset> source_;
  std::shared_ptr<std::atomic<int64_t>> room_;
  mutable std::mutex mutex_;
  mutable std::map<int64_t, std::vector<uint8_t>> samples_;
};

}  // namespace

void cache_samples(Data& data, int64_t bytes) {
  const auto room = std::make_shared<std::atomic<int64_t>>(bytes);
  for (Split* split : {&data.train, &data.validation, &data.test}) {
    if (!split->empty() && !split->dataset->in_memory())
      split->dataset = std::make_shared<CachedDataset>(split->dataset, room);
  }
}

}  // namespace ringlet
