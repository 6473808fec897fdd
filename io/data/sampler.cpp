#include "io/data/sampler.h"

#include <algorithm>

#include "kernels/random.h"

namespace ringlet {

void shuffle(std::vector<int64_t>& rows, uint64_t seed, uint32_t stream, uint32_t round) {
  for (uint64_t count = rows.size(); count > 1; --count) {
    const RandomWords words = random_words(seed, {{static_cast<uint32_t>(count), round, stream, 0}});
    std::swap(rows[count - 1], rows[(uint64_t{words[0]} << 32 | words[1]) % count]);
  }
}

std::span<const int64_t> Sampler::batch(int64_t step) {
  if (const int64_t epoch = (step - 1) / steps_per_epoch(); epoch != epoch_) {
    epoch_ = epoch;
    order_ = rows_;
    if (seed_) shuffle(order_, *seed_, kShuffleStream, static_cast<uint32_t>(epoch));
  }
  const int64_t first = (step - 1) % steps_per_epoch() * batch_size_;
  return std::span(order_).subspan(first, std::min(batch_size_, std::ssize(order_) - first));
}

}  // namespace ringlet
