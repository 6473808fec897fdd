// The flags of every command. This is the one file that compiles CLI11.
#include <absl/strings/str_join.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "app/cli/command_line.h"
#include "app/cli/commands.h"
#include "train/plan/settings.h"

namespace ringlet {
namespace {

constexpr const char* kSageMakerModel = "/opt/ml/model";  // Where SageMaker unpacks it.
constexpr int64_t kMaxConnections = 1000;                 // cpp-httplib waits with select(), which ends at 1024.

std::string environment(const char* name) { return std::string(absl::NullSafeStringView(std::getenv(name))); }

// CLI11's own envname() passes over a value that fails its check, and would leave a server on the wrong port.
void default_from(const char* variable, CLI::Option* option) {
  if (const std::string value = environment(variable); !value.empty()) option->default_val(value);
}

void add_registry(CommandLine& line, Arguments& to) {
  default_from("RINGLET_REGISTRY",
               line.add("--registry DIR", to.registry,
                        "The registry. Default: $RINGLET_REGISTRY, else " + to.registry + "/", kPath));
}

// Without a fallback it is required.
void add_model(CommandLine& line, Arguments& to, const std::string& fallback = "") {
  to.model = fallback;
  line.heading("Model");
  line.add("MODEL", to.model,
           "A run folder, RUN:best for its best model, a .safetensors file (a checkpoint too), or NAME[:VERSION] in "
           "the registry" +
               (fallback.empty() ? "" : ". Default: " + fallback),
           kPath)
      ->required(fallback.empty());
  add_registry(line, to);
}

void add_machine(CommandLine& line, Arguments& to) {
  line.heading("Machine");
  line.add("--device", to.device, "Default: auto, which takes a GPU if there is one");
  line.add("--threads N", to.threads, "Default: one for each CPU, and at most $OMP_NUM_THREADS", whole(1, kMaxThreads));
}

// A flag that means the same as in training.
void add_as_in_training(CommandLine& line, std::string_view name, auto& value) {
  const Flag& flag = flag_named(name);
  line.add(std::string(flag.spelling), value, flag.help, flag.limits);
}

void add_pixel_rules(CommandLine& line, Arguments& to) {
  add_as_in_training(line, "--background", to.reading.pixels.background);
  add_as_in_training(line, "--pixel-max", to.reading.pixels.pixel_max);
}

void add_reading(CommandLine& line, Arguments& to) {
  add_as_in_training(line, "--image-feature", to.reading.image_feature);
  add_as_in_training(line, "--label-feature", to.reading.label_feature);
  add_pixel_rules(line, to);
  line.add("--skip-bad-images", to.reading.skip_bad_images, "Name images that cannot be decoded on stderr, and go on");
  line.add("--ignore COLUMN,...", to.reading.ignore, "Inputs of a table's model to take as empty");
  add_as_in_training(line, "--decimal", to.reading.decimal);
}

void add_eval(CommandLine& line, Arguments& to) {
  add_model(line, to);
  line.heading("Data");
  line.add("--data,--data-folder PATH", to.data, "A folder, file or quoted glob, in any format that training reads",
           kPath)
      ->required();
  line.add("--split train|validation|test", to.split,
           "Default: test, else validation or the rows that the run held out, else all rows. Rows that the model "
           "was trained on are scored only with train")
      ->transform(one_of({"train", "validation", "test"}));
  line.add("--val-split X", to.val_split,
           "If given, the run's own; or 0 with --split train, to score the held-out rows too", kNotNegative);
  line.add("--seed N", to.seed, "If given, the run's own", whole(0, INT64_MAX));
  add_reading(line, to);
  line.heading("Output");
  line.add("--json", to.json, "Print the score as JSON: split, count, and loss and accuracy or in regression mse");
  add_machine(line, to);
}

void add_predict(CommandLine& line, Arguments& to) {
  add_model(line, to);
  line.heading("Inputs");
  line.add("PATH...", to.paths, "Images, folders, quoted globs or data files. Labels are ignored")->required();
  line.add("--invert", to.invert, "Swap light and dark, for digits in dark ink on white");
  add_reading(line, to);
  line.heading("Output");
  line.add("--format", to.format,
           "Of stdout, which has a line for each input, in order. kaggle is a submission: a table's id column, or "
           "else numbers from 1, and the answer. Default: csv");
  line.add("--probabilities", to.probabilities, "In csv, add a column for every class");
  line.add("--accept-unknown-levels", to.accept_unknown_levels,
           "In kaggle, which has no column to say so, predict rows with a level that training never saw");
  add_machine(line, to);
}

void add_export(CommandLine& line, Arguments& to) {
  add_model(line, to);
  line.heading("Output");
  line.add("--onnx FILE", to.onnx, "The file to write. It replaces only an earlier export", kPath)->required();
}

void add_register(CommandLine& line, Arguments& to) {
  line.heading("Model");
  line.add("RUN", to.model, "The folder of a finished run, or RUN:best for its best model", kPath)->required();
  line.add("--name NAME", to.name, "Letters, digits, '-', '_' and '.', starting with a letter or digit")->required();
  add_registry(line, to);
}

void add_list(CommandLine& line, Arguments& to) {
  line.heading("Folders");
  line.add("PATH...", to.paths,
           "Runs, or folders with runs up to three levels down. The word models stands for the registry. Default: "
           "runs and models, or with --registry only models");
  add_registry(line, to);
  line.heading("Output");
  line.add("--json", to.json, "Print a line of JSON for each: its path, its summary, and a version's name and entry");
}

void add_serve(CommandLine& line, Arguments& to) {
  add_model(line, to, kSageMakerModel);
  line.heading("Server");
  default_from("RINGLET_HOST",
               line.add("--host ADDRESS", to.host,
                        "0.0.0.0 lets other machines in. Default: $RINGLET_HOST, else " + to.host, kPath));
  default_from(
      "SAGEMAKER_BIND_TO_PORT",
      line.add("--port N", to.port,
               fmt::format("0 takes a free one, and prints it. Default: $SAGEMAKER_BIND_TO_PORT, else {}", to.port),
               whole(0, UINT16_MAX)));
  line.add("--name NAME", to.name, "In /v1/models/NAME. Default: the registered name, else the network's");
  line.add("--connections N", to.connections,
           fmt::format("How many are served at once; more wait. Default: {}", to.connections),
           whole(1, kMaxConnections));
  line.heading("Images");
  add_pixel_rules(line, to);
  add_machine(line, to);
}

void add_doctor(CommandLine& line, Arguments& to) {
  line.heading("Checks");
  line.add("--only TOPIC,...", to.topics,
           "Some of mpi, cpu, gpu, files, kernels and ranks. The last needs mpirun: it shows where the ranks are, "
           "and checks a ring all-reduce. Default: all")
      ->transform(one_of({"mpi", "cpu", "gpu", "files", "kernels", "ranks"}));
  line.heading("Output");
  line.add("--json", to.json, "Print the findings as one JSON object");
  add_machine(line, to);
}

// A program with one network needs no --model.
std::string default_model_of(const TrainProgram& program) {
  return program.default_model.empty() && program.models.size() == 1 ? program.models[0].name : program.default_model;
}

void add_train(CommandLine& line, const TrainProgram& program, Flags& flags) {
  std::vector<std::string> models(program.models.size());
  std::ranges::transform(program.models, models.begin(), &Model::name);
  const std::string fallback = default_model_of(program);
  for (const FlagSection& section : kFlagTable) {
    line.heading(section.heading);
    for (const Flag& flag : section.flags) {
      const std::string help = fmt::format(
          fmt::runtime(flag.help), fmt::arg("models", absl::StrJoin(models, ", ")), fmt::arg("timeout", flags.timeout),
          fmt::arg("default_model", fallback.empty() ? "Required" : "Default: " + fallback),
          fmt::arg("default_data", program.default_data.empty() ? "" : ", else the data that comes with this program"));
      const auto add = [&](auto member) {
        return line.add(std::string(flag.spelling), flags.*member, help, flag.limits);
      };
      CLI::Option* option = std::visit(add, flag.member);
      if (flag.name() == "--model") option->transform(one_of(models));
    }
    if (&section == &kFlagTable.front()) line.config_file("These settings as TOML, such as batch-size = 64. Flags win");
  }
}

// Job systems say in the environment where the data is and where results go.
void fill_defaults(const TrainProgram& program, Flags& flags) {
  if (const std::filesystem::path folder = environment("DATA_DIR"); flags.data.empty() && !folder.empty()) {
    flags.data = std::filesystem::is_directory(folder / "mnist") ? folder / "mnist" : folder;
  }
  if (flags.data.empty()) flags.data = program.default_data;
  if (flags.out.empty()) flags.out = environment("RESULT_DIR");
  if (flags.checkpoint_dir.empty()) flags.checkpoint_dir = environment("CHECKPOINT_DIR");
  if (flags.log_dir.empty()) flags.log_dir = environment("LOG_DIR");
  if (flags.model.empty()) flags.model = default_model_of(program);

  if (flags.model.empty()) throw bad_input("--model is required; --help lists the models");
  if (flags.data.empty()) throw bad_input("--data is required: a folder, file or glob");
}

}  // namespace

std::string train_example(const TrainProgram& program) {
  const Model& model = program.models.at(0);
  std::string example = "mpirun -np 8 " + program.name;
  if (default_model_of(program).empty()) example += " --model " + model.name;
  if (program.default_data.empty())
    example += model.for_tables ? " --data table.csv --target price" : " --data data/mnist";
  return example + " --epochs 2 --out runs/first";
}

std::optional<Flags> parse_flags(const TrainProgram& program, const std::vector<std::string>& arguments) {
  CommandLine line(
      {.name = program.name, .usage = "[FLAGS]", .summary = kTrainSummary, .example = train_example(program)});
  Flags flags;
  add_train(line, program, flags);
  if (!line.parse(arguments)) return std::nullopt;

  const auto typed = [&](const std::string& flag) {
    return std::ranges::any_of(arguments, [&](const std::string& argument) { return argument.starts_with(flag); });
  };
  // Flags win over the config file, also where it gives the batch the other way.
  if (typed("--batch-size") && !typed("--batch-per-rank")) flags.batch_per_rank.reset();
  if (typed("--batch-per-rank") && !typed("--batch-size")) flags.batch_size.reset();
  fill_defaults(program, flags);
  return flags;
}

std::optional<Arguments> parse_arguments(const std::string& title, const Command& command,
                                         const std::vector<std::string>& words) {
  const std::map<std::string_view, void (*)(CommandLine&, Arguments&)> flags{
      {"eval", add_eval}, {"predict", add_predict}, {"export", add_export}, {"register", add_register},
      {"list", add_list}, {"serve", add_serve},     {"doctor", add_doctor}};
  CommandLine line({title, command.usage, command.summary, fmt::format("{} {}", title, command.example)});
  Arguments arguments;
  try {
    flags.at(command.name)(line, arguments);
  } catch (const CLI::ParseError& problem) {  // Of a default from the environment.
    throw bad_input("{} (see --help)", problem.what());
  }
  if (!line.parse(words)) return std::nullopt;

  if (command.name == "list" && arguments.paths.empty() && line.was_given("--registry")) arguments.paths = {"models"};
  return arguments;
}

}  // namespace ringlet
