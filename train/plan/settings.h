#pragma once

#include <string>
#include <vector>

#include "engine/trace.h"
#include "train/plan/plan.h"

namespace ringlet {

// The settings in force, recipe included, as the JSON object that summary.json and checkpoints hold.
std::string settings_text(const Flags& flags, const Plan& plan, const Module& network, const Trace& trace);

// A setting that differs between two starts of a run.
struct Change {
  enum class Kind {
    fixed,    // With another value, it is another run.
    recipe,   // It applies to the steps that are left.
    length,   // It says how many those are.
    routine,  // Of the machine or the logs.
  };

  std::string name;
  std::string before;
  std::string now;
  Kind kind = Kind::fixed;
};

std::vector<Change> changes_between(const std::string& before, const std::string& now);

// Whether the command itself names a routine setting, whose default may well differ from one start to the next.
bool asks_for(const Flags& given, const std::string& setting);

}  // namespace ringlet
