// What can be known of MPI without starting it.
#pragma once

#include <optional>
#include <string>

namespace ringlet {

struct MpiLibrary {
  std::string name;  // "Open MPI v4.1.4"
  std::string file;
};

MpiLibrary mpi_library();

// A process's place in a job, as its launcher tells it. With a launcher of another MPI, the library knows nothing of
// it.
struct Launch {
  int rank = 0;
  int size = 1;
};

std::optional<Launch> find_launch();

std::string host_name();

}  // namespace ringlet
