#include "engine/errors.h"
#include "train/commands/commands.h"
#include "train/inference/predictor.h"
#include "train/inference/registry.h"

namespace ringlet {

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

}  // namespace ringlet
