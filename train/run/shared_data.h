#pragma once

#include "dist/job/group.h"
#include "io/data/fingerprint.h"
#include "io/model/description.h"
#include "train/plan/flags.h"

namespace ringlet {

struct SharedData {
  Data data;
  DataChecksums rows;  // From before any broken images were skipped.
  Fingerprint fingerprint;
};

// The data that the flags name, loaded by every rank and checked to be the same on all. `init` describes the weights
// that the run began with, if they are a model of Ringlet's: a table then has that model's columns and encoding.
SharedData load_shared_data(Group& group, const Flags& flags, const Model& model,
                            const std::optional<ModelDescription>& init);

}  // namespace ringlet
