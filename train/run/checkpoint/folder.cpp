#include "train/run/checkpoint/folder.h"

#include <charconv>

#include "engine/errors.h"
#include "io/model/file.h"
#include "io/model/safetensors.h"

namespace ringlet {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kPrefix = "step-";

// Nothing if the file cannot be read at all.
std::optional<bool> is_checkpoint(const fs::path& file) {
  try {
    return SafetensorsReader(file).metadata().contains(kCheckpointKey);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

fs::path CheckpointFolder::path_for(int64_t step) const {
  return path_ / fmt::format("{}{:08}.safetensors", kPrefix, step);
}

std::map<int64_t, fs::path, std::greater<>> CheckpointFolder::newest_first(const std::string& suffix) const {
  std::map<int64_t, fs::path, std::greater<>> files;
  if (!fs::is_directory(path_)) return files;
  for (const fs::path& file : fs::directory_iterator(path_)) {
    const std::string name = file.filename();
    int64_t step = 0;
    if (name.starts_with(kPrefix)) std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (step > 0 && name == path_for(step).filename().string() + suffix) files[step] = file;
  }
  return files;
}

CheckpointFolder::Search CheckpointFolder::newest_sound() const {
  Search search;
  for (const auto& [step, file] : newest_first()) {
    require_replaceable(file, "--checkpoint-dir", "a checkpoint", [&] { return is_checkpoint(file).value_or(true); });
    int version = 0;
    try {
      SafetensorsReader reader(file);
      const std::string text = reader.metadata().at(kCheckpointKey);
      version = format_version_in(text);
      if (version <= kCheckpointFormatVersion) {
        reader.verify_checksum();
        search.state = state_from(text);
      }
    } catch (const Error& damage) {
      search.warnings.emplace_back(damage.what());
    } catch (const std::exception& damage) {
      search.warnings.push_back(fmt::format("{}: damaged: {}", file.string(), damage.what()));
    }
    if (version > kCheckpointFormatVersion) {
      throw bad_input("{}: has format version {}, and this Ringlet reads up to {}; upgrade it", file.string(), version,
                      kCheckpointFormatVersion);
    }
    if (search.state && search.state->position.step != step) {
      throw bad_input("{}: is from step {}; give it back the name {}", file.string(), search.state->position.step,
                      path_for(search.state->position.step).filename().string());
    }
    if (search.state) return search;
  }
  if (search.warnings.empty()) return search;
  throw bad_input("{}, and there is no sound checkpoint before it; to start again, delete {} or name another folder",
                  search.warnings.front(), path_.string());
}

void CheckpointFolder::tidy(int64_t step) const {
  for (const auto& [its_step, file] : newest_first(kPartialSuffix)) fs::remove(file);
  for (const auto& [its_step, file] : newest_first()) {
    if (its_step > step) fs::rename(file, file.string() + ".damaged");
  }
}

void CheckpointFolder::prune(int64_t count, int64_t best_step) const {
  for (const auto& [step, file] : newest_first()) {
    if (--count < 0 && step != best_step && is_checkpoint(file).value_or(false)) fs::remove(file);
  }
}

}  // namespace ringlet
