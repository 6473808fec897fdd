#include "io/model/file.h"

#include <algorithm>
#include <cmath>

#include "engine/errors.h"
#include "engine/parameters.h"
#include "io/cells.h"
#include "io/model/safetensors.h"
#include "io/model/torch_layout.h"

namespace ringlet {
namespace {

// Each tensor's name in the file, under the name that the network has for it. DistributedDataParallel puts "module."
// before every name, and torch.compile "_orig_mod." before those of the part that it compiled.
std::map<std::string, std::string> stored_names(const SafetensorsReader& file, const Module& module) {
  constexpr std::string_view kParallel = "module.";
  constexpr std::string_view kCompiled = "_orig_mod.";
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(module.parameters(), name, &Parameter::name) > 0;
  };
  std::map<std::string, std::string> names;
  for (const auto& [stored, entry] : file.tensors()) {
    std::string name = stored;
    for (size_t at = 0; (at = name.find(kCompiled)) != std::string::npos;) name.erase(at, kCompiled.size());
    while (!is_known(name) && name.starts_with(kParallel)) name.erase(0, kParallel.size());
    names[is_known(name) && !file.tensors().contains(name) && !names.contains(name) ? name : stored] = stored;
  }
  return names;
}

}  // namespace

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

void require_fit(const SafetensorsReader& file, const std::string& file_name, const Module& module) {
  check_version(file.metadata(), file_name);

  const std::map<std::string, std::string> names = stored_names(file, module);
  std::vector<std::string> unmatched;
  for (const auto& [name, stored] : names) {
    if (name.starts_with(kOptimizerPrefix) && file.metadata().contains(kCheckpointKey)) continue;
    if (name.ends_with(".num_batches_tracked")) continue;
    if (std::ranges::count(module.parameters(), name, &Parameter::name) == 0) unmatched.push_back(name);
  }
  for (const Parameter* parameter : module.parameters()) {
    if (!names.contains(parameter->name)) {
      throw bad_input(
          "{}: has no tensor \"{}\"{}", file_name, parameter->name,
          unmatched.empty() ? "" : fmt::format(", but has \"{}\"; is it another model's?", unmatched.front()));
    }
    if (const Shape& shape = file.tensors().at(names.at(parameter->name)).shape; shape != parameter->spec.file_shape) {
      throw bad_input("{}: tensor \"{}\" has the shape {}, but the model needs {}", file_name, parameter->name,
                      to_string(shape), to_string(parameter->spec.file_shape));
    }
  }
  if (!unmatched.empty()) throw bad_input("{}: the model has no use for {}", file_name, first_few(unmatched));
}

ModelDescription read_description(const std::filesystem::path& path) {
  return description_from(SafetensorsReader(path).metadata(), path.string());
}

std::vector<Shape> stored_shapes(const std::filesystem::path& path, const Module& module) {
  const SafetensorsReader file(path);
  const std::map<std::string, std::string> names = stored_names(file, module);
  std::vector<Shape> shapes;
  for (const Parameter* parameter : module.parameters())
    shapes.push_back(names.contains(parameter->name) ? file.tensors().at(names.at(parameter->name)).shape : Shape());
  return shapes;
}

void load_weights(const std::filesystem::path& path, const Module& module) {
  load_weights(path, module, module.parameters());
}

void load_weights(const std::filesystem::path& path, const Module& like, const std::vector<Parameter*>& parameters) {
  SafetensorsReader file(path);
  require_fit(file, path.string(), like);
  const std::map<std::string, std::string> names = stored_names(file, like);
  for (const Parameter* parameter : parameters) {
    assign(*parameter, [&](int64_t first, const Shape& shape) {
      const std::vector<float> values = file.read(names.at(parameter->name), first, element_count(shape));
      if (!all_finite(values))
        throw bad_input("{}: tensor \"{}\" has values that are not finite", path.string(), parameter->name);
      return to_channels_last(values, shape);
    });
  }
}

}  // namespace ringlet
