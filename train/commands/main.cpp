// ringlet_main(): finds the command, runs it, and reports its error.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "engine/errors.h"
#include "train/commands/commands.h"
#include "train/inference/predictor.h"
#include "train/inference/registry.h"
#include "train/program.h"

namespace ringlet {
namespace {

void export_command(const Arguments& arguments, const std::vector<Model>& models) {
  const SavedModel saved = find_model(arguments.model, arguments.registry);
  std::error_code no_such_file;
  if (std::filesystem::equivalent(saved.file, arguments.onnx, no_such_file))
    throw bad_input("--onnx: {} is the model itself; name another file", arguments.onnx);
  if (std::filesystem::is_directory(arguments.onnx))
    throw bad_input("--onnx: {} is a folder; name a file", arguments.onnx);

  Predictor predictor(saved.file, models, DeviceChoice::cpu);
  std::error_code problem;
  std::filesystem::create_directories(std::filesystem::absolute(arguments.onnx).parent_path(), problem);
  if (problem) throw bad_input("--onnx: cannot create the folder for {}: {}", arguments.onnx, problem.message());
  predictor.export_to_onnx(arguments.onnx);
  fmt::print("Saved {}\n", arguments.onnx);
}

void register_command(const Arguments& arguments, const std::vector<Model>& models) {
  const std::filesystem::path folder = register_run(arguments.model, arguments.registry, arguments.name, models);
  fmt::print("Registered {}:{} in {}\n", arguments.name, folder.filename().string(), folder.string());
}

constexpr std::array kCommands{
    Command{"eval", "Scores a model on labelled data", "runs/first --data data/mnist", eval_command},
    Command{"predict", "Predicts images, folders or data files", "runs/first test.csv --format kaggle > submission.csv",
            predict_command},
    Command{"export", "Writes a model as ONNX", "runs/first --onnx digits.onnx", export_command},
    Command{"register", "Keeps a run's model as the next version of a name", "runs/first --name digits",
            register_command},
    Command{"list", "Compares runs, and lists registered models", "runs", list_command},
    Command{"serve", "Answers predictions over HTTP, as TensorFlow Serving and SageMaker do", "digits:2 --port 8080",
            serve_command},
};

void print_help(const std::string& program, const std::vector<Model>& models) {
  fmt::print("Usage: {} COMMAND [FLAGS]\n\nCommands:\n", program);
  const auto line = [](std::string_view name, std::string_view text) { fmt::print("  {:<10} {}\n", name, text); };
  line("train", "Trains a network, alone or on the ranks of an MPI job");
  for (const Command& command : kCommands) line(command.name, command.summary);
  line("help", "Prints this, or the flags of the command that follows");
  line("--version", "Prints Ringlet's version");
  fmt::print(
      "\nExample:\n  mpirun -np 8 {0} train --model {1} --data data/mnist --out runs/first\n  {0} serve runs/first\n",
      program, models.front().name);
}

// Only training is shared among ranks. If mpirun starts another command, rank 0 runs it alone.
bool is_spare_rank() {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  return rank != nullptr && std::string_view(rank) != "0";
}

}  // namespace

int ringlet_main(const std::string& program, const std::vector<Model>& models,
                 const std::vector<std::string>& arguments) {
  const std::string name = arguments.empty() ? "" : arguments.front();
  const std::vector<std::string> rest(arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end());
  if (name == "train") return train_main({.name = program + " train", .models = models}, rest);
  if (name == "help" && !rest.empty() && rest.front() != "help")
    return ringlet_main(program, models, {rest.front(), "--help"});
  if (is_spare_rank()) return 0;

  const auto* const command = std::ranges::find(kCommands, name, &Command::name);
  const std::string speaker = command == kCommands.end() ? program : program + " " + name;
  try {
    if (command != kCommands.end()) {
      if (const std::optional<Arguments> parsed = parse_arguments(speaker, *command, rest))
        command->run(*parsed, models);
    } else if (name == "help" || name == "--help" || name == "-h") {
      print_help(program, models);
    } else if (name == "--version") {
      fmt::print("Ringlet {}\n", RINGLET_VERSION);
    } else {
      throw name.empty() ? bad_input("no command given (see --help)")
                         : bad_input("unknown command \"{}\" (see --help)", name);
    }
    if (std::fflush(stdout) != 0) throw failure("cannot write the output: {}", std::strerror(errno));
    return 0;
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    std::fflush(stdout);
    fmt::print(stderr, "{}: {}\n", speaker, error.what());
    return static_cast<int>(error.cause());
  }
}

}  // namespace ringlet
