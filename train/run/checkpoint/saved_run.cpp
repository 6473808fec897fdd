#include "train/run/checkpoint/saved_run.h"

#include <nlohmann/json.hpp>

#include "engine/errors.h"
#include "io/checksum.h"
#include "io/model/file.h"

namespace ringlet {

std::optional<SavedWeights> read_saved_weights(const std::filesystem::path& file) {
  const Metadata metadata = SafetensorsReader(file).metadata();
  SavedWeights earlier{.file = file, .model = description_from(metadata, file.string())};
  if (metadata.contains(kCheckpointKey)) {
    const TrainingState state = state_from(metadata.at(kCheckpointKey));
    earlier.title = "the checkpoint " + file.string();
    earlier.identity = state.identity;
    earlier.steps = state.position.step;
    return earlier;
  }
  if (!std::filesystem::exists(file.parent_path() / kSummaryFile)) return std::nullopt;
  const nlohmann::ordered_json summary = read_summary(file.parent_path());
  earlier.title = fmt::format("--out: {} holds a trained model already, and that", file.parent_path().string());
  earlier.identity = {summary.at("settings").dump(), summary.at("data_fingerprint"),
                      summary.value("test_fingerprint", ""), summary.value("init_checksum", "")};
  earlier.steps = summary.at("steps");
  earlier.finished = summary.at("status") == "finished";
  earlier.out_of_patience = summary.value("stopped_by", "") == kPatience;
  return earlier;
}

SavedRun find_saved_run(const RunFolder& folder) {
  const auto [state, damage] = folder.checkpoints().newest_sound();
  SavedRun saved{state, damage};
  if (state) saved.checkpoint = read_saved_weights(folder.checkpoints().path_for(state->position.step));
  if (folder.has_model()) saved.model = read_saved_weights(folder.model_path());
  return saved;
}

std::string init_checksum(const std::string& file) { return fmt::format("{:016x}", crc64_of_file(file)); }

void require_same_init(const SavedWeights& earlier, const std::string& file) {
  const nlohmann::json recorded = nlohmann::json::parse(earlier.identity.settings).at("init");
  const std::string first = recorded.is_null() ? "" : recorded.get<std::string>();
  const bool can_compare = !earlier.identity.init.empty() && std::filesystem::exists(file);
  if (can_compare ? init_checksum(file) == earlier.identity.init : file == first) return;
  throw bad_input("{} is of another run: it began {}; name another folder, or give the same flags", earlier.title,
                  first.empty() ? "without --init" : fmt::format("with --init {}, as that file was then", first));
}

std::vector<std::string> columns_to_keep(const SavedWeights& earlier) {
  if (!earlier.model.table) return {};
  std::vector<std::string> all;
  for (const TableEncoding::Column& column : earlier.model.table->columns) all.push_back(column.name);
  return nlohmann::json::parse(earlier.identity.settings).value("keep", all) == all ? all : std::vector<std::string>();
}

}  // namespace ringlet
