#pragma once

#include "dist/job/placement.h"
#include "engine/schedule.h"
#include "io/data/dataset.h"
#include "io/data/sampler.h"
#include "train/plan/flags.h"

namespace ringlet {

// The experiment, with every choice made: the flags where they speak, else the model's recipe or PyTorch's defaults.
struct Plan {
  Problem problem;
  Epochs epochs;          // With the global batch size, and where the run starts.
  int64_t passes = 1;     // Through the network, for each step.
  int64_t steps = 0;      // The last.
  bool overshot = false;  // The flags ask for an end before the start, so `steps` is the start's.
  OptimizerSettings optimizer;
  Schedule schedule;
  float label_smoothing = 0;
  Augmentation augmentation;
  int64_t log_every = 0;
  int64_t eval_every = 0;

  int64_t epoch_of(int64_t step) const {
    return step > epochs.start.step ? epochs.after(step - 1).epoch + 1
                                    : epochs.start.epoch + (epochs.start.row > 0 ? 1 : 0);
  }
};

Plan make_plan(const Flags& flags, const Model& model, const Data& data, const Placement& placement, int ranks,
               Position start = {}, bool fine_tunes = false);

}  // namespace ringlet
