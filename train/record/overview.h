// What a run says about itself before its first step.
#pragma once

#include <string>

#include "dist/job/placement.h"
#include "engine/trace.h"
#include "train/run/setup.h"

namespace ringlet {

std::string describe_data(const Data& data, const Plan& plan);

std::string describe_network(const Trace& trace, const Module& network, const std::string& name);  // A table of layers.

std::string describe_machine(const Backend& backend, const Placement& placement, const Flags& flags, int ranks);
std::string describe_plan(const Plan& plan, int ranks);
std::string describe_init(const RunSetup& run);
std::string describe_output(const RunSetup& run);
std::string describe_finished(const RunSetup& run);  // Instead of all that, if there is nothing to do.

}  // namespace ringlet
