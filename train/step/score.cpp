#include "train/step/score.h"

#include <nlohmann/json.hpp>

namespace ringlet {

Metrics total(const std::vector<Metrics>& parts) {
  Metrics all;
  for (const Metrics& one : parts) {
    all.loss += one.loss;
    all.correct += one.correct;
    all.count += one.count;
    if (one.diverged_at != 0 && (all.diverged_at == 0 || one.diverged_at < all.diverged_at))
      all.diverged_at = one.diverged_at;
  }
  return all;
}

Score score_of(const Metrics& sums, const Data& data) {
  const bool regression = data.table && data.classes == 0;
  const double scale = regression ? data.table->squared_error_scale() : 1;
  const auto count = static_cast<double>(sums.count);
  return {sums.count, scale * sums.loss / count, static_cast<double>(sums.correct) / count, sums.diverged_at,
          regression};
}

nlohmann::ordered_json json_of(const Score& score) {
  if (score.regression) return {{"count", score.count}, {"mse", score.loss}};
  return {{"count", score.count}, {"loss", score.loss}, {"accuracy", score.accuracy}};
}

Score collect_score(Context& cx, Group& group, const Data& data) {
  return score_of(total(group.gather(cx.take_metrics())), data);
}

}  // namespace ringlet
