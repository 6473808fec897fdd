#pragma once

#include "dist/job/group.h"

namespace ringlet {

// The ranks of MPI_COMM_WORLD. MPI must be initialised.
std::shared_ptr<Group> make_mpi_group();

}  // namespace ringlet
