#pragma once

#include "bench/timing.h"
#include "kernels/backend.h"

namespace ringlet::bench {

// How long the GPU takes over a task, by events. The task runs as a graph, so the host's time to launch is left out.
double gpu_seconds(Backend& backend, const Task& task);

// A task that pushes everything out of the L2 cache of GPU 0.
Task l2_eviction(Backend& backend);

}  // namespace ringlet::bench
