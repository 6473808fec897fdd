// What a run says about itself before its first step.
#pragma once

#include <string>

#include "dist/placement.h"
#include "train/plan.h"

namespace ringlet {

std::string describe_data(const Data& data, const Plan& plan);

// A table of the layers, from the trace of one blank image.
std::string describe_network(const Context& cx, Module& network, const std::string& name, const Problem& problem);

std::string describe_machine(const Backend& backend, const Placement& placement, const Flags& flags, int ranks);
std::string describe_plan(const Plan& plan, int ranks);

int64_t parameter_count(const Module& network);

std::string with_commas(int64_t number);  // "60,000"

}  // namespace ringlet
