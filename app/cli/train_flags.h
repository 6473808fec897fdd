// The command line of `ringlet train`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/program.h"
#include "train/plan/flags.h"

namespace ringlet {

constexpr const char* kTrainSummary = "Trains a network, alone or on the ranks of an MPI job";

// A command for the help, with no flag that the program has a default for.
std::string train_example(const TrainProgram& program);

// Reads the arguments, the config file that they name, and the environment. Returns nothing if it printed the help.
std::optional<Flags> parse_flags(const TrainProgram& program, const std::vector<std::string>& arguments);

}  // namespace ringlet
