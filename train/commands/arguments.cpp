#include <algorithm>
#include <cstdlib>

#include "engine/errors.h"
#include "train/commands/commands.h"
#include "train/flag_checks.h"

namespace ringlet {
namespace {

constexpr const char* kSageMakerModel = "/opt/ml/model";  // Where SageMaker unpacks it.
constexpr int64_t kMaxConnections = 1000;                 // cpp-httplib waits with select(), which ends at 1024.

// CLI11's own envname() passes over a value that fails its check, and would leave a server on the wrong port.
void default_from(const char* variable, CLI::Option* option) {
  option->description(fmt::format("{}; also ${}", option->get_description(), variable));
  if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') option->default_val(value);
}

void add_registry(CLI::App& app, Arguments& to) {
  default_from("RINGLET_REGISTRY",
               app.add_option("--registry", to.registry, "The registry's folder")->check(kPath)->capture_default_str());
}

CLI::Option* add_model(CLI::App& app, Arguments& to) {
  add_registry(app, to);
  return app.add_option("MODEL", to.model, "A run folder, a .safetensors file, or NAME[:VERSION] in the registry")
      ->check(kPath);
}

void add_machine(CLI::App& app, Arguments& to) {
  const auto choose = [&to](const std::string& device) {
    to.device = device == "cpu" ? DeviceChoice::cpu : device == "cuda" ? DeviceChoice::cuda : DeviceChoice::automatic;
  };
  app.add_option_function<std::string>("--device", choose, "auto takes a GPU if there is one")
      ->transform(one_of({"auto", "cpu", "cuda"}));
  app.add_option("--threads", to.threads, "Default: one a core")->transform(whole(1, kMaxThreads));
}

void add_reading(CLI::App& app, Arguments& to) {
  app.add_option("--image-feature", to.reading.image_feature, "A TFRecord's image, if it has an unusual name");
  app.add_flag("--skip-bad-images", to.reading.skip_bad_images, "Pass over images that cannot be decoded");
}

void add_eval(CLI::App& app, Arguments& to) {
  add_model(app, to)->required();
  app.add_option("--data,--data-folder", to.data, "A folder, file or glob")->check(kPath)->required();
  app.add_option("--split", to.split, "Default: test, else validation, else all rows")
      ->transform(one_of({"train", "validation", "test"}));
  app.add_flag("--json", to.json, "Print the score as a JSON object");
  app.add_option("--val-split", to.val_split, "Hold out rows as training does; default the run's own")
      ->check(kNotNegative);
  app.add_option("--seed", to.seed, "Picks those rows; default the run's own")->transform(whole(0, INT64_MAX));
  app.add_option("--label-feature", to.reading.label_feature, "A TFRecord's label, if it has an unusual name");
  add_reading(app, to);
  add_machine(app, to);
}

void add_predict(CLI::App& app, Arguments& to) {
  add_model(app, to)->required();
  app.add_option("PATH", to.paths, "Images, folders, globs, CSV files or TFRecords")->required()->take_all();
  app.add_option("--format", to.format, "Of the output")
      ->transform(one_of({"csv", "jsonl", "kaggle"}))
      ->capture_default_str();
  app.add_flag("--probabilities", to.probabilities, "In csv, add a column for every class");
  app.add_flag("--invert", to.invert, "Swap light and dark, for digits in dark ink on white");
  add_reading(app, to);
  add_machine(app, to);
}

void add_export(CLI::App& app, Arguments& to) {
  add_model(app, to)->required();
  app.add_option("--onnx", to.onnx, "The file to write")->check(kPath)->required();
}

void add_register(CLI::App& app, Arguments& to) {
  app.add_option("RUN", to.model, "The folder of a finished run")->check(kPath)->required();
  app.add_option("--name", to.name, "Letters, digits, '-', '_' and '.'")->required();
  add_registry(app, to);
}

void add_list(CLI::App& app, Arguments& to) {
  app.add_option("PATH", to.paths, "Runs, folders of runs, or `models` for the registry; default runs and models")
      ->take_all();
  app.add_flag("--json", to.json, "Print a JSON object for each, a line apiece");
  add_registry(app, to);
}

void add_serve(CLI::App& app, Arguments& to) {
  add_model(app, to)->default_val(kSageMakerModel);
  default_from(
      "RINGLET_HOST",
      app.add_option("--host", to.host, "0.0.0.0 lets other machines in")->check(kPath)->capture_default_str());
  default_from(
      "SAGEMAKER_BIND_TO_PORT",
      app.add_option("--port", to.port, "0 takes a free one")->transform(whole(0, UINT16_MAX))->capture_default_str());
  app.add_option("--name", to.name, "In /v1/models/NAME; default the registered name, else the network's");
  app.add_option("--connections", to.connections, "How many are served at once; more wait")
      ->transform(whole(1, kMaxConnections))
      ->capture_default_str();
  add_machine(app, to);
}

}  // namespace

std::optional<Arguments> parse_arguments(const std::string& title, const Command& command,
                                         std::vector<std::string> words) {
  CLI::App app(fmt::format("{}.", command.summary), title);
  app.footer(fmt::format("Example:\n  {} {}", title, command.example));
  app.get_formatter()->column_width(44);
  app.option_defaults()->take_last();

  const std::map<std::string_view, void (*)(CLI::App&, Arguments&)> flags{
      {"eval", add_eval},         {"predict", add_predict}, {"export", add_export},
      {"register", add_register}, {"list", add_list},       {"serve", add_serve}};
  Arguments arguments;
  try {
    flags.at(command.name)(app, arguments);
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& problem) {
    throw bad_input("{} (see --help)", problem.what());
  }

  if (command.name == "list" && arguments.paths.empty() && app.count("--registry") > 0) arguments.paths = {"models"};
  return arguments;
}

}  // namespace ringlet
