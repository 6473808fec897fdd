// What follows from the table of flags, besides the parser.
#pragma once

#include "engine/trace.h"
#include "train/plan/plan.h"

namespace ringlet {

const Flag& flag_named(std::string_view name);  // Such as "--max-steps".

// Rank 0's flags, on every rank.
std::optional<Flags> broadcast_flags(Group& group, const std::optional<Flags>& flags);

// Refuses a flag for images if the model takes tables, and the other way round.
void require_fitting_flags(const Flags& flags, const Model& model);

// The settings in force, recipe included, as the JSON object that summary.json and checkpoints hold.
std::string settings_text(const Flags& flags, const Plan& plan, const Module& network, const Trace& trace);

// A setting that differs between two starts of a run.
struct SettingChange {
  std::string name;
  std::string before;
  std::string now;
  Effect effect = Effect::fixed;
};

std::vector<SettingChange> changes_between(const std::string& before, const std::string& now);

// Whether the command itself gives this setting, and does not leave it to a default.
bool asks_for(const Flags& given, const std::string& setting);

}  // namespace ringlet
