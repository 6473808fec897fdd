#pragma once

#include "train/checkpoint/run_state.h"
#include "train/plan.h"
#include "train/run_folder.h"

namespace ringlet {

// What a folder's past means for the run that is starting in it.
struct Resumption {
  std::optional<RunState> state;  // Nothing to start afresh.
  std::vector<std::string> warnings;
  std::string earlier_settings;  // Of the checkpoint, or of a finished run that has none.
};

// On rank 0. Refuses what another model, data set or optimizer left there, and changes nothing.
Resumption find_resumption(const RunFolder& folder, const Identity& identity, const Plan& plan);

// The steps of the run that finished in this folder, if that is at least as many as are planned.
std::optional<int64_t> finished_steps(const RunFolder& folder, const Plan& plan);

// "lr 0.003 to 0.001, ...", for each setting that differs from the earlier run's. Empty if none does.
std::string changed_settings(const Resumption& resumption, const std::string& settings);

}  // namespace ringlet
