// ringlet_main(): finds the command, runs it, and reports its error.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "app/cli/commands.h"
#include "app/program.h"
#include "engine/errors.h"

namespace ringlet {
namespace {

constexpr std::array kCommands{
    Command{"eval", "MODEL --data PATH [FLAGS]", "Scores a model on labelled data", "runs/first --data data/mnist",
            eval_command},
    Command{"predict", "MODEL PATH... [FLAGS]", "Predicts images, folders or data files",
            "runs/first test.csv --format kaggle > submission.csv", predict_command},
    Command{"export", "MODEL --onnx FILE [FLAGS]", "Writes a model as ONNX", "runs/first --onnx digits.onnx",
            export_command},
    Command{"register", "RUN --name NAME [FLAGS]", "Keeps a run's model as the next version of a name",
            "runs/first --name digits", register_command},
    Command{"list", "[PATH...] [FLAGS]", "Compares runs, and lists registered models", "runs", list_command},
    Command{"serve", "[MODEL] [FLAGS]", "Answers predictions over HTTP, as TensorFlow Serving and SageMaker do",
            "runs/first --port 8080", serve_command},
    Command{"doctor", "[FLAGS]", "Says what this machine offers, and checks and times the kernels on it",
            "--only mpi,gpu", doctor_command},
};

void print_help(const std::string& program, const TrainProgram& trainer) {
  fmt::print("Usage: {} COMMAND [FLAGS]\n\nCommands:\n", program);
  const auto line = [](std::string_view name, std::string_view text) { fmt::print("  {:<10} {}\n", name, text); };
  line("train", kTrainSummary);
  for (const Command& command : kCommands) line(command.name, command.summary);
  line("help", "Prints this, or the flags of the command that follows");
  line("--version", "Prints Ringlet's version");
  fmt::print("\nExample:\n  {}\n  {} serve runs/first\n", train_example(trainer), program);
}

// Only train and doctor are shared among ranks. If mpirun starts another command, rank 0 runs it alone.
bool is_spare_rank() {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  return rank != nullptr && std::string_view(rank) != "0";
}

bool asks_only_for_text(const std::string& flag) { return flag == "--help" || flag == "-h" || flag == "--version"; }

}  // namespace

int ringlet_main(const std::string& program, const std::vector<Model>& models,
                 const std::vector<std::string>& arguments) {
  const std::string name = arguments.empty() ? "" : arguments.front();
  const std::vector<std::string> rest(arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end());
  const TrainProgram trainer{.name = program + " train", .models = models};
  if (name == "train") return train_main(trainer, rest);
  if (name == "help" && !rest.empty() && rest.front() != "help")
    return ringlet_main(program, models, {rest.front(), "--help"});
  if (is_spare_rank() && (name != "doctor" || std::ranges::any_of(rest, asks_only_for_text))) return 0;

  const auto* const command = std::ranges::find(kCommands, name, &Command::name);
  const std::string speaker = command == kCommands.end() ? program : program + " " + name;
  try {
    if (command != kCommands.end()) {
      if (const std::optional<Arguments> parsed = parse_arguments(speaker, *command, rest))
        command->run(*parsed, models);
    } else if (name == "help" || name == "--help" || name == "-h") {
      print_help(program, trainer);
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
    if (is_spare_rank()) return 0;  // Rank 0 has met the same error, and must not be ended before it has said so.
    fmt::print(stderr, "{}: {}\n", speaker, error.what());
    return error.exit_status();
  }
}

}  // namespace ringlet
