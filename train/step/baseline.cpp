#include "train/step/baseline.h"

#include <algorithm>
#include <cmath>

namespace ringlet {
namespace {

Metrics always_the_mean(const Split& train, const Split& split) {
  double mean = 0;
  for (const int64_t row : train.rows) mean += train.dataset->target(row) / static_cast<double>(train.size());
  Metrics sums{.count = split.size()};
  for (const int64_t row : split.rows) sums.loss += std::pow(split.dataset->target(row) - mean, 2);
  return sums;
}

Metrics always_the_frequencies(const Split& train, const Split& split, int64_t classes) {
  std::vector<double> counts(classes, 1);  // One more each, so that an unseen class has a finite loss.
  for (const int64_t row : train.rows) ++counts[train.dataset->label(row)];
  const int64_t commonest = std::ranges::max_element(counts) - counts.begin();
  Metrics sums{.count = split.size()};
  for (const int64_t row : split.rows) {
    const int32_t label = split.dataset->label(row);
    sums.loss -= std::log(counts[label] / static_cast<double>(train.size() + classes));
    sums.correct += label == commonest ? 1 : 0;
  }
  return sums;
}

}  // namespace

Score baseline_score(const Data& data, const Split& split) {
  return score_of(
      data.classes == 0 ? always_the_mean(data.train, split) : always_the_frequencies(data.train, split, data.classes),
      data);
}

}  // namespace ringlet
