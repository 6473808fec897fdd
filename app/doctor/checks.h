// What `ringlet doctor` looks at. docs/doctor.md explains each finding.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "dist/job/placement.h"
#include "kernels/backend.h"

namespace ringlet {

enum class Level {
  ok,
  note,     // Ringlet works, but needs a flag or could be faster.
  problem,  // Something will fail, give wrong results, or leave a GPU idle.
};

struct Finding {
  Level level = Level::ok;
  std::string text;
  std::string remedy;                     // Unless it is ok.
  std::map<std::string, double> figures;  // What was measured, for scripts. The text has it too.
};

// Gets each finding at once, so that a check that hangs does not take the earlier ones with it.
using Tell = std::function<void(const Finding&)>;

void check_mpi_library(const Tell& tell);
void check_mpirun(const Tell& tell);  // Starts two ranks of this program, so it is not for use in a job.
void check_shared_memory(const Tell& tell);
void check_cpu(const Tell& tell);
void check_cpu_share(const Tell& tell);  // Of a lone process. In a job, check_placement() does that.
void check_gpus(bool required, const Tell& tell);
void check_files(const Tell& tell);
void check_cpu_kernels(int threads, const Tell& tell);
void check_gpu_kernels(const Tell& tell);

// All ranks call these together, and all get the findings. `launched` is the number of ranks that mpirun started.
void check_placement(Group& group, const Placement& placement, int launched, const Tell& tell);
void check_ring(const std::shared_ptr<Group>& group, const Placement& placement, const Tell& tell);

// Empty if it cannot be read.
inline std::string first_line_of(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

// gpusim computes a kernel's results, and knows nothing of its speed.
inline bool is_simulated(const Backend& backend) { return backend.description().starts_with("gpusim"); }

}  // namespace ringlet
