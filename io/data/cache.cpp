#include "io/data/cache.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace ringlet {
namespace {

constexpr int64_t kEntryOverhead = 96;  // A node of the map, and what malloc adds.

class Cache {
 public:
  using Key = std::pair<const Dataset*, int64_t>;

  explicit Cache(int64_t bytes) : room_(bytes) {}

  bool fetch(const Key& key, std::span<uint8_t> sample) {
    std::unique_lock lock(mutex_);
    const auto entry = samples_.find(key);
    if (entry == samples_.end()) return false;
    lock.unlock();  // Entries never move or change.
    std::ranges::copy(entry->second, sample.begin());
    return true;
  }

  void offer(const Key& key, std::span<const uint8_t> sample) {
    const std::scoped_lock lock(mutex_);
    const int64_t cost = std::ssize(sample) + kEntryOverhead;
    if (cost <= room_ && samples_.try_emplace(key, sample.begin(), sample.end()).second) room_ -= cost;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::vector<uint8_t>> samples_;
  int64_t room_;
};

class CachedDataset final : public Dataset {
 public:
  CachedDataset(std::shared_ptr<const Dataset> source, std::shared_ptr<Cache> cache)
      : source_(std::move(source)), cache_(std::move(cache)) {}

  int64_t size() const override { return source_->size(); }
  int32_t label(int64_t row) const override { return source_->label(row); }
  float target(int64_t row) const override { return source_->target(row); }
  bool in_memory() const override { return false; }
  std::string where(int64_t row) const override { return source_->where(row); }

  void read(int64_t row, std::span<uint8_t> sample) const override {
    const Cache::Key key{source_.get(), row};
    if (cache_->fetch(key, sample)) return;
    source_->read(row, sample);
    cache_->offer(key, sample);
  }

 private:
  std::shared_ptr<const Dataset> source_;
  std::shared_ptr<Cache> cache_;
};

}  // namespace

void cache_samples(Data& data, int64_t bytes) {
  const auto cache = std::make_shared<Cache>(bytes);
  for (Split* split : {&data.train, &data.validation, &data.test}) {
    if (!split->empty() && !split->dataset->in_memory())
      split->dataset = std::make_shared<CachedDataset>(split->dataset, cache);
  }
}

}  // namespace ringlet
