// A run is its network, its data and its settings. What another run left is refused, and so is a flag that comes too
// late to have an effect.
#pragma once

#include "train/run/checkpoint/saved_run.h"

namespace ringlet {

// The run that a command asks for.
struct RequestedRun {
  const Flags& given;
  const Plan& plan;
  const Data& data;
  const Module& network;
  const ModelDescription& model;
  RunIdentity identity;
};

// What the saved run means for it.
struct ResumeDecision {
  RunIdentity identity;   // To be recorded: with no step left to take, the earlier run's settings.
  bool finished = false;  // The run folder has everything already.
  int64_t steps = 0;      // If so, how many it took.
  std::string changes;    // "lr 0.003 to 0.001, ...", for the steps that are left.
  std::vector<std::string> warnings;
};

// On rank 0. Changes no file.
ResumeDecision decide_resume(const SavedRun& saved, const RequestedRun& requested);

}  // namespace ringlet
