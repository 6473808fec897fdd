#include "dist/job/mpi_library.h"

#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>

namespace ringlet {
namespace {

// The variables in which each gives the rank and the size.
constexpr std::array kLaunchers{
    std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},  // Open MPI
    std::pair{"PMI_RANK", "PMI_SIZE"},                          // MPICH and Intel MPI
    std::pair{"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},             // srun --mpi=pmix
};

bool read_variable(const char* name, int& number) {
  const char* text = std::getenv(name);
  return text != nullptr && std::from_chars(text, text + std::strlen(text), number).ec == std::errc();
}

}  // namespace

MpiLibrary mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  Dl_info symbol{};
  const bool found = dladdr(reinterpret_cast<void*>(&MPI_Get_library_version), &symbol) != 0;
  return {std::string(text.data(), std::strcspn(text.data(), ",\n")), found ? symbol.dli_fname : "this program"};
}

std::optional<Launch> find_launch() {
  for (const auto& [rank, size] : kLaunchers) {
    if (Launch launch; read_variable(rank, launch.rank) && read_variable(size, launch.size)) return launch;
  }
  return std::nullopt;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace ringlet
