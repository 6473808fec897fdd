#pragma once

#include "train/plan/plan.h"
#include "train/step/feeder.h"
#include "train/step/prediction.h"
#include "train/step/score.h"

namespace ringlet {

// Scores every row of a split once, without dropout. The ranks share the work.
class Evaluator {
 public:
  Evaluator(const Context& training, const Data& data, const Split& split, const Plan& plan, Group& group,
            const Placement& placement);

  // Also fills `predictions`, if given, with what the network said of each row, in the order of the rows.
  Score score(Module& network, std::vector<Prediction>* predictions = nullptr);

 private:
  Group& group_;
  const Data& data_;
  Context cx_;
  Feeder feeder_;
};

}  // namespace ringlet
