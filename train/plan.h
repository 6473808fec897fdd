#pragma once

#include "dist/placement.h"
#include "io/data/dataset.h"
#include "train/flags.h"

namespace ringlet {

// The experiment, with every choice made: the flags where they speak, else the model's recipe or PyTorch's defaults.
struct Plan {
  Problem problem;
  int64_t batch_size = 0;  // Global.
  int64_t steps_per_epoch = 0;
  int64_t steps = 0;
  OptimizerSettings optimizer;
  Schedule schedule;
  int64_t log_every = 0;
  int64_t eval_every = 0;

  int64_t epoch_of(int64_t step) const { return ceil_div(step, steps_per_epoch); }
};

// --precision, with `auto` settled for these ranks' devices.
std::string precision_for(const Flags& flags, const Placement& placement);
CudaOptions cuda_options(const Flags& flags);

// Ranks that are staged through the host wait for their GPU within a step, which a graph cannot do.
bool uses_graph(const Flags& flags, const Placement& placement);

Plan make_plan(const Flags& flags, const Model& model, const Data& data, const Placement& placement, int ranks);

std::string name_of(Rule rule);
std::string name_of(Decay decay);

}  // namespace ringlet
