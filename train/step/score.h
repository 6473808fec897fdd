#pragma once

#include <nlohmann/json_fwd.hpp>

#include "dist/job/group.h"
#include "engine/context.h"
#include "io/data/dataset.h"

namespace ringlet {

struct Score {
  int64_t count = 0;
  double loss = 0;          // The mean.
  double accuracy = 0;      // From 0 to 1.
  int64_t diverged_at = 0;  // The first step whose loss was not finite on some rank, or 0.
  bool regression = false;  // Then the loss is the mean squared error, and there is no accuracy.
};

Metrics total(const std::vector<Metrics>& parts);

// A regression's loss is put back in the units of the data's targets.
Score score_of(const Metrics& sums, const Data& data);

// As summary.json, metrics.jsonl and `eval --json` give it.
nlohmann::ordered_json json_of(const Score& score);

// What all ranks' contexts have summed since the last call. The same on every rank.
Score collect_score(Context& cx, Group& group, const Data& data);

}  // namespace ringlet
