#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/inference/registry.h"

namespace ringlet {

void register_command(const Arguments& arguments, const std::vector<Model>& models) {
  const std::filesystem::path folder = register_run(arguments.model, arguments.registry, arguments.name, models);
  fmt::print("Registered {}:{} in {}\n", arguments.name, folder.filename().string(), folder.string());
}

}  // namespace ringlet
