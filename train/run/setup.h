#pragma once

#include <memory>

#include "dist/job/placement.h"
#include "engine/trace.h"
#include "train/plan/plan.h"
#include "train/run/checkpoint/resume.h"
#include "train/run/run_folder.h"
#include "train/step/training_step.h"

namespace ringlet {

// What the ranks settle together before the first step: where they compute, on what data, with what network, to what
// plan, and from which step. No file is written yet.
struct RunSetup {
  RunSetup(const std::shared_ptr<Group>& ranks, const Model& model, const Flags& given);

  std::shared_ptr<Group> group;
  Flags flags;  // With `auto` and the defaults that depend on the data or on an earlier start settled.
  Placement placement;
  Data data;
  Plan plan;
  std::optional<TrainingState> start;  // Nothing to start afresh.
  std::unique_ptr<Replica> replica;
  std::string init_note;
  bool finished = false;  // The run folder has all that is planned.

  // These are on rank 0.
  std::unique_ptr<RunFolder> folder;
  Trace trace;
  ModelDescription description;
  ResumeDecision resume;
};

}  // namespace ringlet
