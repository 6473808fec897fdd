#pragma once

#include <memory>

#include "dist/job/group.h"
#include "train/plan/flags.h"
#include "train/run/summary.h"

namespace ringlet {

// One whole run, from reading the data, or a checkpoint, to saving the model. Every rank calls it with the same flags;
// rank 0 alone prints and writes files.
RunSummary train(const std::shared_ptr<Group>& group, const Model& model, const Flags& flags);

}  // namespace ringlet
