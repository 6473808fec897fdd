#pragma once

#include <memory>

#include "dist/placement.h"
#include "train/checkpoint/resume.h"
#include "train/plan.h"
#include "train/run_folder.h"

namespace ringlet {

// What the ranks settle together before any network is built: where they compute, on what data, to what plan, and from
// which step. No file is written yet.
struct Run {
  Run(const std::shared_ptr<Group>& ranks, const Model& model, Flags given);

  std::shared_ptr<Group> group;
  Flags flags;  // With `auto` and the defaults that depend on the data settled.
  Placement placement;
  Data data;
  Plan plan;
  Identity identity;  // This and the folder are on rank 0.
  std::unique_ptr<RunFolder> folder;
  Resumption resumption;
  int64_t finished_at = 0;  // If the folder's run has done all that is planned, its steps.
};

}  // namespace ringlet
