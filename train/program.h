#pragma once

#include <string>
#include <vector>

#include "train/flags.h"

namespace ringlet {

// The whole of a program that trains: starts MPI, reads the flags, trains, and returns the exit status.
int train_main(const TrainProgram& program, const std::vector<std::string>& arguments);

}  // namespace ringlet
