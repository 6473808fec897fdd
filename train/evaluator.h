#pragma once

#include "io/data/sampler.h"
#include "train/feeder.h"
#include "train/score.h"

namespace ringlet {

// Scores every row of a split once, without dropout. The ranks share the work.
class Evaluator {
 public:
  Evaluator(const Context& training, const Data& data, const Split& split, const Problem& problem, int64_t batch_size,
            Group& group, const Placement& placement);

  Score score(Module& network);

 private:
  Group& group_;
  Context cx_;
  Sampler sampler_;
  Feeder feeder_;
};

}  // namespace ringlet
