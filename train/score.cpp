#include "train/score.h"

namespace ringlet {

Score collect_score(Context& cx, Group& group) {
  Metrics all;
  for (const Metrics& one : group.gather(cx.take_metrics())) {
    all.loss += one.loss;
    all.correct += one.correct;
    all.count += one.count;
    if (one.diverged_at != 0 && (all.diverged_at == 0 || one.diverged_at < all.diverged_at))
      all.diverged_at = one.diverged_at;
  }
  const auto count = static_cast<double>(all.count);
  return {all.count, all.loss / count, static_cast<double>(all.correct) / count, all.diverged_at};
}

}  // namespace ringlet
