#pragma once

#include <string>

#include "train/plan.h"

namespace ringlet {

// The settings in force, recipe included, as the JSON object that summary.json and checkpoints hold.
std::string settings_text(const Flags& flags, const Plan& plan);

}  // namespace ringlet
