// Calls of the kernels that training spends its time in, with their operands, on any back end.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/context.h"
#include "kernels/backend.h"

namespace ringlet {

struct WorkloadSizes {
  Matmul matmul;
  Images conv_input;  // Of a 3x3 convolution with as many filters as channels.
  int64_t weights = 0;
};

struct Workload {
  std::string name;
  std::string unit;   // Of its speed.
  double amount = 0;  // Of operations or bytes, in one run.
  std::function<void()> run;
  std::vector<Tensor> outputs;  // Those that are only written start as NaN.
};

// The same sizes give the same operands on every back end. The context must outlive the workloads.
std::vector<Workload> make_workloads(Context& cx, const WorkloadSizes& sizes);

// The least time that `run` takes on a back end, in seconds, from a few hundredths of a second of trying.
double seconds_for(const std::function<void()>& run, Backend& backend);

}  // namespace ringlet
