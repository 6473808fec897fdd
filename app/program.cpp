#include "app/program.h"

#include <algorithm>

#include "app/cli/commands.h"
#include "io/installation.h"
#include "train/interruptions.h"
#include "train/plan/settings.h"
#include "train/trainer.h"

namespace ringlet {

int train_main(const TrainProgram& program, const std::vector<std::string>& arguments) {
  prepare_for_interruptions();
  return run_mpi_group(program.name, [&](const std::shared_ptr<Group>& group) {
    std::optional<Flags> flags;  // Ranks on other hosts may have another environment and no config file.
    group->on_root([&] { flags = parse_flags(program, arguments); });
    flags = broadcast_flags(*group, flags);
    if (flags) train(group, *std::ranges::find(program.models, flags->model, &Model::name), *flags);
  });
}

std::string mnist_folder() { return weakly_canonical(installation_prefix() / "share/ringlet/mnist"); }

}  // namespace ringlet
