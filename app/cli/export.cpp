#include "io/model/onnx/export.h"
#include "app/cli/commands.h"
#include "app/inference/predictor.h"
#include "app/inference/registry.h"
#include "engine/errors.h"

namespace ringlet {

void export_command(const Arguments& arguments, const std::vector<Model>& models) {
  const SavedModel saved = find_model(arguments.model, arguments.registry);
  require_replaceable(arguments.onnx, "--onnx", "an ONNX file", [&] { return is_exported_onnx(arguments.onnx); });
  const std::filesystem::path folder = std::filesystem::absolute(arguments.onnx).parent_path();
  if (std::filesystem::exists(folder / kEntryFile) && std::filesystem::exists(arguments.onnx))
    throw bad_input("--onnx: {} belongs to a registered version, which never changes", arguments.onnx);

  Predictor predictor(saved.file, models, DeviceChoice::cpu);
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  if (problem) throw bad_input("--onnx: cannot create the folder for {}: {}", arguments.onnx, problem.message());
  predictor.export_to_onnx(arguments.onnx);
  fmt::print("Saved {}\n", arguments.onnx);
}

}  // namespace ringlet
