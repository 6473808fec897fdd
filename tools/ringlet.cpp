// The `ringlet` command: picks the subcommand, which reads its own flags.
#include <cstdio>

#include "dist/group.h"
#include "engine/errors.h"
#include "models/models.h"
#include "train/program.h"

namespace {

constexpr const char* kHelp = R"(Usage: ringlet COMMAND [FLAGS]

Commands:
  train    Trains a network; `ringlet train --help` lists its flags

Example:
  mpirun -np 8 ringlet train --model cnn --data data/mnist
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace ringlet;
  const std::string command = argc > 1 ? argv[1] : "";
  if (command == "train")
    return train_main({.name = "ringlet train", .models = builtin_models()}, {argv + 2, argv + argc});

  // Under mpirun too, this is said once.
  return run_mpi_group("ringlet", [&](const std::shared_ptr<Group>& group) {
    if (command.empty()) throw bad_input("no command given (see --help)");
    if (command != "--help" && command != "-h") throw bad_input("unknown command \"{}\" (see --help)", command);
    if (group->is_root()) std::fputs(kHelp, stdout);
  });
}
