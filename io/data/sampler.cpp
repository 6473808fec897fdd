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
