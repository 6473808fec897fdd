#include "train/run/unseen.h"

#include "engine/errors.h"

namespace ringlet {

SeenRows rows_to_be_seen(Data& data, const Flags& flags, const DataChecksums& rows) {
  if (data.val_split == 0) return {rows.train, {}};
  SeenRows seen(rows.train, rows.validation);
  seen.val_split = data.val_split;
  seen.seed = flags.seed;

  // Nothing tells a copy from a sample with the same values, as is common where there are few different ones.
  constexpr double kWorthSaying = 0.1;
  if (seen.twins >= kWorthSaying) {
    data.notes.push_back(fmt::format(
        "{:.0f}% of the training rows have the inputs of another; they count as separate samples, also when held out",
        100 * seen.twins));
  }
  return seen;
}

void require_unseen(const Data& data, const Flags& flags, const DataChecksums& rows, const SeenRows& own,
                    const SeenRows* init) {
  const auto require = [&](std::string_view split, const RowChecksums& scored, bool is_drawn) {
    if (const double share = is_drawn ? 0 : own.share_among(scored); share > 0) {
      throw bad_input(
          "{}: about {:.0f}% of its {} rows are training rows too, so their score would be too good; "
          "remove the copies, or give --no-eval",
          data.location, 100 * share, split);
    }
    if (const double share = init != nullptr ? init->share_among(scored) : 0; share > 0) {
      throw bad_input(
          "--init {} was trained on about {:.0f}% of the {} rows, so their score would be too good; give "
          "its own data with --val-split {} --seed {}, or other {} rows, or --no-eval",
          flags.init, 100 * share, split, init->val_split, init->seed, split);
    }
  };
  require("validation", rows.validation, data.val_split > 0);
  require("test", rows.test, false);
}

}  // namespace ringlet
