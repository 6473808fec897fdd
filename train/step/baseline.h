#pragma once

#include "io/data/dataset.h"
#include "train/step/score.h"

namespace ringlet {

// A split's score if the inputs are ignored: the answer is always the training rows' mean target, or their classes'
// frequencies, of which the commonest is picked.
Score baseline_score(const Data& data, const Split& split);

}  // namespace ringlet
