// Ranks as threads, so that tests of the ring and the optimizer need no launcher.
#pragma once

#include "dist/job/group.h"

namespace ringlet {

// Runs `ranks` threads of this process as a group, and throws what the first of them threw. Needs no MPI.
void run_thread_group(int ranks, const std::function<void(const std::shared_ptr<Group>&)>& body);

}  // namespace ringlet
