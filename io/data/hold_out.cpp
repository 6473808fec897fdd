#include "io/data/hold_out.h"

#include <algorithm>
#include <cmath>

#include "engine/errors.h"
#include "io/data/sampler.h"
#include "kernels/random.h"

namespace ringlet {

void hold_out(Data& data, const DataOptions& options) {
  constexpr double kDefaultShare = 0.2;
  const bool wants_some = options.purpose == Purpose::training && data.validation.empty() && data.test.empty();
  const double amount = data.val_split = options.val_split.value_or(wants_some ? kDefaultShare : 0);
  if (amount > 1 && amount != std::floor(amount))
    throw bad_input("--val-split must be a fraction below 1 or a whole count, not {}", amount);
  if (amount == 0) return;
  if (!data.validation.empty())
    throw bad_input("--val-split {}: {} has a validation split already", amount, data.location);
  const int64_t total = data.train.size();
  const double count = amount < 1 ? std::max(1.0, std::round(amount * static_cast<double>(total))) : amount;
  if (count >= static_cast<double>(total)) {
    throw bad_input("--val-split {} leaves none of the {} rows to train on", amount, total);
  }

  std::vector<int64_t>& rows = data.train.rows;
  shuffle(rows, options.seed, kSplitStream, 0);
  data.validation.dataset = data.train.dataset;
  data.validation.rows.assign(rows.end() - static_cast<int64_t>(count), rows.end());
  rows.resize(total - data.validation.size());
  std::ranges::sort(rows);
  std::ranges::sort(data.validation.rows);
}

}  // namespace ringlet
