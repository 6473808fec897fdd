// What the flags about the machine come to.
#pragma once

#include "train/plan/flags.h"

namespace ringlet {

// --precision, with `auto` settled for these ranks' devices.
Precision precision_for(const Flags& flags, const Model& model, const Placement& placement);
inline CudaOptions cuda_options(const Flags& flags) {
  return {flags.precision.value_or(Precision::fp32), flags.kernels};
}

// Ranks that are staged through the host wait for their GPU within a step, which a graph cannot do. Nor can it
// load the parts of an accumulated batch, or be timed op by op.
bool uses_graph(const Flags& flags, const Placement& placement);

}  // namespace ringlet
