#include "io/formats/numpy_names.h"

#include <algorithm>
#include <regex>
#include <utility>

#include "engine/errors.h"
#include "io/cells.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Entries = std::vector<NpyEntry>;

constexpr auto kRoleWords = std::to_array<std::string_view>(
    {"y", "label", "labels", "target", "targets", "x", "image", "images", "img", "imgs", "data", "features", "inputs"});
constexpr auto kLabelWords = std::span(kRoleWords).first<5>();
constexpr auto kInputWords = std::span(kRoleWords).subspan<5>();

// numpy.savez calls an array that was given no name arr_0, and then the file's name is all that there is.
std::string name_of_array(const NpyEntry& entry) {
  static const std::regex kJoined("^([xy])(?=train|val|test)|^(train|val|test)(?=[xy]$)", std::regex::icase);
  const bool unnamed = entry.key.empty() || entry.key.starts_with("arr_");
  return std::regex_replace(unnamed ? entry.file.stem().string() : entry.key, kJoined, "$&_");
}

bool names_the_classes(const std::string& name) {
  const std::string key = name_key(name);
  return key == "classes" || key == "classnames" || key == "labelnames" || key == "targetnames";
}

std::vector<std::string> words_but_the_split(const std::string& name) {
  std::vector<std::string> words = words_in(name);
  std::erase_if(words, [](const std::string& word) { return part_named(word).has_value(); });
  return words;
}

// A word for labels outweighs one for inputs, as in "image_labels".
bool has_role(const NpyEntry& entry, bool labels, const std::string& asked) {
  const std::vector<std::string> words = words_but_the_split(name_of_array(entry));
  if (!asked.empty()) return entry.key == asked || words == words_but_the_split(asked);
  const auto has_any = [&](auto known) { return std::ranges::find_first_of(words, known) != words.end(); };
  return labels ? has_any(kLabelWords) : has_any(kInputWords) && !has_any(kLabelWords) && entry.shape.size() > 1;
}

std::string listed(const Entries& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const NpyEntry& entry : entries) names.push_back(entry.key.empty() ? entry.file.filename().string() : entry.key);
  return in_quotes(names);
}

// Takes it out of `entries`.
std::optional<NpyEntry> take_array(Entries& entries, bool labels, const std::string& asked) {
  const auto fits = [&](const NpyEntry& entry) { return has_role(entry, labels, asked); };
  Entries found;
  std::ranges::copy_if(entries, std::back_inserter(found), fits);
  if (found.size() > 1) {
    throw bad_input("{}: cannot tell which of {} holds the {}; save them as x_train, y_train, x_test and y_test",
                    found[0].file.string(), listed(found), labels ? "labels" : "inputs");
  }
  std::erase_if(entries, fits);
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

// Leaves in `entries` what it does not use.
NumpyPair pair_up(Entries& entries, Part part, Purpose purpose, const std::string& inputs, const std::string& labels) {
  const Entries all = entries;
  std::optional<NpyEntry> x;
  std::optional<NpyEntry> y;
  const bool by_size =
      inputs.empty() && labels.empty() && all.size() == 2 && std::ranges::all_of(all, [&](const NpyEntry& one) {
        return one.key.starts_with("arr_") && one.file == all[0].file;
      });
  if (by_size) {  // As numpy.savez(file, x, y) writes them.
    if (element_count(entries[1].shape) > element_count(entries[0].shape)) std::swap(entries[0], entries[1]);
    std::tie(x, y) = std::pair(entries[0], entries[1]);
    entries.clear();
  } else {
    x = take_array(entries, false, inputs);
    y = take_array(entries, true, labels);
  }
  if (!x && inputs.empty() && entries.size() == 1) x = std::exchange(entries, {})[0];  // It can be nothing else.

  const bool needs_labels = purpose == Purpose::training && part == Part::train;
  if (!x || (needs_labels && !y)) {
    throw bad_input("{}: found no {} among the arrays {}; call them x and y, or x_train, y_train, x_test and y_test{}",
                    all[0].file.string(), x ? "labels" : "inputs", listed(all),
                    all.size() == 1 ? ", and if they are in separate files, give --data their folder" : "");
  }
  return {part, *x, purpose == Purpose::prediction ? std::nullopt : y};
}

}  // namespace

NumpySet find_arrays(Listing& listing, Purpose purpose, const std::string& inputs, const std::string& labels) {
  NumpySet set;
  const auto is_names_file = [](const fs::path& file) { return names_the_classes(file.stem().string()); };
  if (const auto names = std::ranges::find_if(listing.files, is_names_file);
      names != listing.files.end() && listing.files.size() > 1) {
    set.class_names = npy_entries(*names).front();
    listing.files.erase(names);
  }
  const SplitFiles found = split_files(listing, purpose, kRoleWords);
  set.location = found.location;

  // Arrays belong together if their files' names differ in no more than the words for inputs and labels.
  std::map<std::tuple<Part, fs::path, std::vector<std::string>>, Entries> groups;
  for (const auto& [file, part] : found.files) {
    std::vector<std::string> words = words_in(file.stem().string());
    std::erase_if(words, [](const std::string& word) { return std::ranges::count(kRoleWords, word) > 0; });
    for (const NpyEntry& entry : npy_entries(file)) {
      const bool has_key = !entry.key.empty() && !entry.key.starts_with("arr_");
      if (names_the_classes(entry.key) && entry.key != labels) {
        set.class_names = entry;
      } else {
        groups[{has_key ? part_named(name_of_array(entry)).value_or(part) : part, file.parent_path(), words}].push_back(
            entry);
      }
    }
  }
  if (groups.empty()) throw bad_input("{}: holds only the names of classes", listing.path);

  Entries unused;
  for (auto& [key, entries] : groups) {
    set.pairs.push_back(pair_up(entries, std::get<Part>(key), purpose, inputs, labels));
    unused.insert(unused.end(), entries.begin(), entries.end());
  }
  if (!unused.empty()) listing.notes.push_back("passed over the arrays " + listed(unused));
  return set;
}

}  // namespace ringlet
