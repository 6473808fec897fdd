#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/inference/registry.h"
#include "engine/errors.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kLevels = 3;  // Of subfolders that are searched.

// Folders with a summary: runs, and the versions in a registry. run-2 comes before run-10.
void find_runs(const fs::path& folder, int levels, std::vector<fs::path>& found) {
  std::error_code unreadable;
  if (fs::exists(folder / kSummaryFile, unreadable)) return found.push_back(folder);
  if (levels == 0) return;
  std::vector<fs::path> inner(fs::directory_iterator(folder, unreadable), {});
  std::ranges::sort(inner, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  for (const fs::path& path : inner) {
    if (!path.filename().string().starts_with('.')) find_runs(path, levels - 1, found);
  }
}

// The summary, after what says whose it is.
Json record_of(const fs::path& folder) {
  Json record{{"path", folder.string()}};
  if (fs::exists(folder / kEntryFile)) {
    const SavedModel saved = find_model(folder, {});
    record.update({{"name", saved.name}, {"version", saved.version}});
    record.update(read_entry(folder));
  }
  record.update(read_summary(folder));
  return record;
}

struct Column {
  std::string title;
  std::string field;  // As a JSON pointer.
  std::string number_format = "{:.10g}";
  double scale = 1;
};

const std::vector<Column> kRunColumns{{"run", "/path"},
                                      {"status", "/status"},
                                      {"model", "/settings/model"},
                                      {"ranks", "/ranks"},
                                      {"steps", "/steps"},
                                      {"batch", "/settings/batch_size"},
                                      {"optimizer", "/settings/optimizer"},
                                      {"lr", "/settings/lr"},
                                      {"samples/s", "/samples_per_second", "{:.0f}"}};
const std::vector<Column> kModelColumns{{"name", "/name"},
                                        {"version", "/version"},
                                        {"model", "/settings/model"},
                                        {"registered", "/registered"},
                                        {"from", "/run"}};
const std::vector<Column> kScoreColumns{{"val loss", "/validation/loss", "{:.4f}"},
                                        {"val accuracy", "/validation/accuracy", "{:.2f}%", 100},
                                        {"val mse", "/validation/mse", "{:.6g}"},
                                        {"test loss", "/test/loss", "{:.4f}"},
                                        {"test accuracy", "/test/accuracy", "{:.2f}%", 100},
                                        {"test mse", "/test/mse", "{:.6g}"},
                                        {"best step", "/best/step"},
                                        {"best loss", "/best/loss", "{:.6g}"},
                                        {"best accuracy", "/best/accuracy", "{:.2f}%", 100}};

std::string cell_of(const Json& record, const Column& column) {
  const Json::json_pointer field(column.field);
  const Json value = record.contains(field) ? record.at(field) : Json();
  if (value.is_number()) return fmt::format(fmt::runtime(column.number_format), column.scale * value.get<double>());
  std::string text = value.is_string() ? value.get<std::string>() : "-";
  std::ranges::replace_if(text, absl::ascii_iscntrl, '?');
  return text;
}

// Columns that no record fills are left out.
void print_table(const std::vector<Json>& records, std::vector<Column> columns) {
  if (records.empty()) return;
  columns.insert(columns.end(), kScoreColumns.begin(), kScoreColumns.end());
  std::vector<std::string> lines(records.size() + 1);
  for (const Column& column : columns) {
    std::vector<std::string> cells{column.title};
    for (const Json& record : records) cells.push_back(cell_of(record, column));
    if (std::ranges::count(cells, "-") == std::ssize(records)) continue;
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < lines.size(); ++i) lines[i] += fmt::format("{:<{}}  ", cells[i], width);
  }
  for (const std::string& line : lines) fmt::print("{}\n", std::string(absl::StripTrailingAsciiWhitespace(line)));
}

}  // namespace

void list_command(const Arguments& arguments, const std::vector<Model>& /*models*/) {
  std::vector<fs::path> folders;
  for (const std::string& path :
       arguments.paths.empty() ? std::vector<std::string>{"runs", "models"} : arguments.paths) {
    if (path != "runs" && path != "models" && !fs::is_directory(path)) throw bad_input("{}: no such folder", path);
    find_runs(path == "models" ? arguments.registry : path, kLevels, folders);
  }
  if (folders.empty()) fmt::print(stderr, "No runs or registered models found\n");

  std::vector<Json> runs;
  std::vector<Json> registered;
  for (const fs::path& folder : folders) {
    try {
      const Json record = record_of(folder);
      if (arguments.json) fmt::print("{}\n", record.dump(-1, ' ', false, Json::error_handler_t::replace));
      (record.contains("registered") ? registered : runs).push_back(record);
    } catch (const Error& error) {
      fmt::print(stderr, "Skipped {}\n", error.what());
    }
  }
  if (arguments.json) return;
  print_table(runs, kRunColumns);
  if (!runs.empty() && !registered.empty()) fmt::print("\n");
  print_table(registered, kModelColumns);
}

}  // namespace ringlet
