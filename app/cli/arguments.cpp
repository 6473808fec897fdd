#include <cstdlib>
#include <map>

#include "app/cli/command_line.h"
#include "app/cli/commands.h"
#include "app/cli/data_flags.h"
#include "train/plan/devices.h"

namespace ringlet {
namespace {

constexpr const char* kSageMakerModel = "/opt/ml/model";  // Where SageMaker unpacks it.
constexpr int64_t kMaxConnections = 1000;                 // cpp-httplib waits with select(), which ends at 1024.

// CLI11's own envname() passes over a value that fails its check, and would leave a server on the wrong port.
void default_from(const char* variable, CLI::Option* option) {
  if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') option->default_val(value);
}

void add_registry(CommandLine& line, Arguments& to) {
  default_from("RINGLET_REGISTRY", line.option("--registry DIR", to.registry,
                                               "The registry. Default: $RINGLET_REGISTRY, else " + to.registry + "/")
                                       ->check(kPath));
}

// Without a fallback it is required.
void add_model(CommandLine& line, Arguments& to, const std::string& fallback = "") {
  to.model = fallback;
  line.heading("Model");
  line.option("MODEL", to.model,
              "A run folder, a .safetensors file (a checkpoint too), or NAME[:VERSION] in the registry" +
                  (fallback.empty() ? "" : ". Default: " + fallback))
      ->check(kPath)
      ->required(fallback.empty());
  add_registry(line, to);
}

void add_machine(CommandLine& line, Arguments& to) {
  line.heading("Machine");
  line.choice("--device", kDevices, to.device, "Default: auto, which takes a GPU if there is one");
  line.option("--threads N", to.threads, "Default: one for each CPU, and at most $OMP_NUM_THREADS")
      ->transform(whole(1, kMaxThreads));
}

void add_reading(CommandLine& line, Arguments& to) {
  line.option("--image-feature NAME", to.reading.image_feature, kImageFeatureHelp);
  line.option("--label-feature NAME", to.reading.label_feature, kLabelFeatureHelp);
  add_pixel_flags(line, to.reading.pixels.background, to.reading.pixels.pixel_max);
  line.flag("--skip-bad-images", to.reading.skip_bad_images, "Name images that cannot be decoded on stderr, and go on");
  line.option("--ignore COLUMN,...", to.reading.ignore, "Inputs of a table's model to take as empty")
      ->delimiter(',')
      ->take_all();
  add_decimal_flag(line, to.reading.decimal);
}

void add_eval(CommandLine& line, Arguments& to) {
  add_model(line, to);
  line.heading("Data");
  line.option("--data,--data-folder PATH", to.data, "A folder, file or quoted glob, in any format that training reads")
      ->check(kPath)
      ->required();
  line.choice("--split", {"train", "validation", "test"}, to.split,
              "Default: test, else validation or the rows that the run held out, else all rows. Rows that the model "
              "was trained on are scored only with train");
  line.option("--val-split X", to.val_split,
              "If given, the run's own; or 0 with --split train, to score the held-out rows too")
      ->check(kNotNegative);
  line.option("--seed N", to.seed, "If given, the run's own")->transform(whole(0, INT64_MAX));
  add_reading(line, to);
  line.heading("Output");
  line.flag("--json", to.json, "Print the score as JSON: split, count, and loss and accuracy or in regression mse");
  add_machine(line, to);
}

void add_predict(CommandLine& line, Arguments& to) {
  add_model(line, to);
  line.heading("Inputs");
  line.option("PATH...", to.paths, "Images, folders, quoted globs or data files. Labels are ignored")
      ->required()
      ->take_all();
  line.flag("--invert", to.invert, "Swap light and dark, for digits in dark ink on white");
  add_reading(line, to);
  line.heading("Output");
  line.choice("--format", {"csv", "jsonl", "kaggle"}, to.format,
              "Of stdout, which has a line for each input, in order. kaggle is a submission: a table's id column, or "
              "else numbers from 1, and the answer. Default: csv");
  line.flag("--probabilities", to.probabilities, "In csv, add a column for every class");
  line.flag("--accept-unknown-levels", to.accept_unknown_levels,
            "In kaggle, which has no column to say so, predict rows with a level that training never saw");
  add_machine(line, to);
}

void add_export(CommandLine& line, Arguments& to) {
  add_model(line, to);
  line.heading("Output");
  line.option("--onnx FILE", to.onnx, "The file to write. It replaces only an earlier export")
      ->check(kPath)
      ->required();
}

void add_register(CommandLine& line, Arguments& to) {
  line.heading("Model");
  line.option("RUN", to.model, "The folder of a finished run")->check(kPath)->required();
  line.option("--name NAME", to.name, "Letters, digits, '-', '_' and '.', starting with a letter or digit")->required();
  add_registry(line, to);
}

void add_list(CommandLine& line, Arguments& to) {
  line.heading("Folders");
  line.option("PATH...", to.paths,
              "Runs, or folders with runs up to three levels down. The word models stands for the registry. Default: "
              "runs and models, or with --registry only models")
      ->take_all();
  add_registry(line, to);
  line.heading("Output");
  line.flag("--json", to.json, "Print a line of JSON for each: its path, its summary, and a version's name and entry");
}

void add_serve(CommandLine& line, Arguments& to) {
  add_model(line, to, kSageMakerModel);
  line.heading("Server");
  default_from("RINGLET_HOST", line.option("--host ADDRESS", to.host,
                                           "0.0.0.0 lets other machines in. Default: $RINGLET_HOST, else " + to.host)
                                   ->check(kPath));
  default_from(
      "SAGEMAKER_BIND_TO_PORT",
      line.option("--port N", to.port,
                  fmt::format("0 takes a free one, and prints it. Default: $SAGEMAKER_BIND_TO_PORT, else {}", to.port))
          ->transform(whole(0, UINT16_MAX)));
  line.option("--name NAME", to.name, "In /v1/models/NAME. Default: the registered name, else the network's");
  line.option("--connections N", to.connections,
              fmt::format("How many are served at once; more wait. Default: {}", to.connections))
      ->transform(whole(1, kMaxConnections));
  line.heading("Images");
  add_pixel_flags(line, to.reading.pixels.background, to.reading.pixels.pixel_max);
  add_machine(line, to);
}

void add_doctor(CommandLine& line, Arguments& to) {
  line.heading("Checks");
  line.option("--only TOPIC,...", to.topics,
              "Some of mpi, cpu, gpu, files, kernels and ranks. The last needs mpirun: it shows where the ranks are, "
              "and checks a ring all-reduce. Default: all")
      ->delimiter(',')
      ->take_all()
      ->transform(one_of({"mpi", "cpu", "gpu", "files", "kernels", "ranks"}));
  line.heading("Output");
  line.flag("--json", to.json, "Print the findings as one JSON object");
  add_machine(line, to);
}

}  // namespace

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
