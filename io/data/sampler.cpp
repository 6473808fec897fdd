#include "io/data/sampler.h"

#include <algorithm>
#include <array>

#include "kernels/random.h"

namespace ringlet {

void shuffle(std::vector<int64_t>& rows, uint64_t seed, uint32_t stream, uint32_t round) {
  // The places are drawn a block ahead, so that a long list's cache misses overlap.
  std::array<uint64_t, 64> places{};
  for (uint64_t left = rows.size(); left > 1;) {
    const uint64_t block = std::min<uint64_t>(places.size(), left - 1);
    for (uint64_t i = 0; i < block; ++i) {
      const RandomWords words = random_words(seed, {{static_cast<uint32_t>(left - i), round, stream, 0}});
      places[i] = (uint64_t{words[0]} << 32 | words[1]) % (left - i);
      __builtin_prefetch(&rows[places[i]]);
    }
    for (uint64_t i = 0; i < block; ++i) std::swap(rows[--left], rows[places[i]]);
  }
}

Position Epochs::after(int64_t step) const {
  const int64_t beyond = step - start.step - steps_to_first_end();
  if (beyond < 0) return {step, start.epoch, start.row + (step - start.step) * batch_size};
  return {step, start.epoch + 1 + beyond / steps_per_epoch(), beyond % steps_per_epoch() * batch_size};
}

int64_t Epochs::last_step_of(int64_t epochs) const {
  if (epochs <= start.epoch) return start.step;
  return start.step + steps_to_first_end() + (epochs - start.epoch - 1) * steps_per_epoch();
}

std::span<const int64_t> Sampler::batch(int64_t step) {
  const Position position = epochs_.after(step - 1);
  if (position.epoch != epoch_) {
    epoch_ = position.epoch;
    order_ = rows_;
    if (seed_) shuffle(order_, *seed_, kShuffleStream, static_cast<uint32_t>(epoch_));
  }
  return std::span(order_).subspan(position.row, std::min(epochs_.batch_size, epochs_.rows - position.row));
}

}  // namespace ringlet
