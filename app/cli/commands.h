// The commands, and how their arguments are read. docs/reference.md has their flags.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/program.h"
#include "train/plan/flags.h"

namespace ringlet {

constexpr const char* kTrainSummary = "Trains a network, alone or on the ranks of an MPI job";

// A command for the help, with no flag that the program has a default for.
std::string train_example(const TrainProgram& program);

// Reads the arguments, the config file that they name, and the environment. Returns nothing if it printed the help.
std::optional<Flags> parse_flags(const TrainProgram& program, const std::vector<std::string>& arguments);

enum class OutputFormat { csv, jsonl, kaggle };

inline Choices<OutputFormat> choices(OutputFormat) {
  return {{"csv", OutputFormat::csv}, {"jsonl", OutputFormat::jsonl}, {"kaggle", OutputFormat::kaggle}};
}

// Of all the other commands. Each takes some, and leaves the rest as they are here.
struct Arguments {
  std::string model;
  std::vector<std::string> paths;
  std::string registry = "registry";
  std::string name;
  DeviceChoice device = DeviceChoice::automatic;
  int threads = 0;
  bool json = false;

  std::string data;
  DataOptions reading;
  std::string split;
  std::optional<double> val_split;
  std::optional<uint64_t> seed;

  OutputFormat format = OutputFormat::csv;
  bool probabilities = false;
  bool accept_unknown_levels = false;
  bool invert = false;
  std::string onnx;

  std::string host = "127.0.0.1";
  int port = 8080;
  int connections = 256;

  std::vector<std::string> topics;
};

struct Command {
  std::string_view name;
  const char* usage;  // This and the example follow the name.
  const char* summary;
  const char* example;
  void (*run)(const Arguments&, const std::vector<Model>&);
};

// `title` is the program's name and the command's. Returns nothing if it printed the help.
std::optional<Arguments> parse_arguments(const std::string& title, const Command& command,
                                         const std::vector<std::string>& words);

void eval_command(const Arguments& arguments, const std::vector<Model>& models);
void predict_command(const Arguments& arguments, const std::vector<Model>& models);
void export_command(const Arguments& arguments, const std::vector<Model>& models);
void register_command(const Arguments& arguments, const std::vector<Model>& models);
void list_command(const Arguments& arguments, const std::vector<Model>& models);
void serve_command(const Arguments& arguments, const std::vector<Model>& models);
void doctor_command(const Arguments& arguments, const std::vector<Model>& models);

}  // namespace ringlet
