#include "io/data/splits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "engine/errors.h"
#include "io/table/cells.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

struct Place {
  std::optional<Part> part;
  fs::path set;  // The folders on the way to a file, as far as the first that is named for a split.
};

// A folder's name outweighs the file's.
Place place_of(const fs::path& file, const fs::path& root) {
  Place place{part_named(file.filename().string()), root};
  for (const fs::path& folder : file.lexically_relative(root).parent_path()) {
    if (const std::optional<Part> part = part_named(folder.string())) return {part, place.set};
    place.set /= folder;
  }
  return place;
}

// Files in different folders are different sets, unless those are named for splits. The one nearest the top is meant.
Paths one_set(const Listing& listing, std::vector<std::string>& warnings) {
  if (listing.named) return listing.files;
  std::map<int64_t, std::map<std::string, Paths>> sets_by_depth;
  for (const fs::path& file : listing.files) {
    const fs::path set = (place_of(file, listing.root).set / "").parent_path();
    sets_by_depth[std::distance(set.begin(), set.end())][set.string()].push_back(file);
  }
  const std::map<std::string, Paths>& sets = sets_by_depth.begin()->second;
  if (sets.size() > 1) {
    std::vector<std::string> names;
    names.reserve(sets.size());
    for (const auto& set : sets) names.push_back(set.first);
    throw bad_input("{}: holds several data sets; give --data one of {}, or a glob of all their files", listing.path,
                    fmt::join(names, ", "));
  }
  if (sets_by_depth.size() > 1) {
    warnings.push_back(fmt::format("passed over the {} files further down, such as those in {}",
                                   name_of(listing.format), sets_by_depth.rbegin()->second.begin()->first));
  }
  return sets.begin()->second;
}

void warn_of_missing_shards(const Paths& files, std::vector<std::string>& warnings) {
  constexpr std::string_view kOf = "-of-";
  std::map<std::pair<std::string, int64_t>, int64_t> counts;  // By name and promised number.
  for (const fs::path& file : files) {
    const std::string name = file.filename().string();
    const size_t of = name.rfind(kOf);
    if (of == std::string::npos) continue;
    ++counts[{name.substr(0, name.rfind('-', of - 1)), std::strtol(&name[of + kOf.size()], nullptr, 10)}];
  }
  for (const auto& [shards, count] : counts) {
    if (count < shards.second)
      warnings.push_back(fmt::format("found {} of the {} shards of {}", count, shards.second, shards.first));
  }
}

// "myTrain-01.tfrec" has "my", "train" and "tfrec".
std::vector<std::string> words_in(const std::string& name) {
  std::vector<std::string> words;
  unsigned char before = ' ';
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) != 0) {
      if (std::isalpha(before) == 0 || (std::islower(before) != 0 && std::isupper(letter) != 0)) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    before = letter;
  }
  return words;
}

// Beside train.csv, a file of some other name may well have been meant to be held out.
void warn_of_unnamed_files(const Paths& train, const fs::path& root, std::vector<std::string>& warnings) {
  const auto named = [&](const fs::path& file) { return place_of(file, root).part.has_value(); };
  const auto unnamed = std::ranges::find_if(train, [&](const fs::path& file) {
    return !named(file) && std::ranges::count(words_in(file.filename().string()), "submission") == 0;  // Never read.
  });
  if (unnamed == train.end() || std::ranges::none_of(train, named)) return;
  warnings.push_back(
      fmt::format("files that are named for no split, such as {}, are trained on too", unnamed->string()));
}

}  // namespace

std::optional<Part> part_named(const std::string& name) {
  static const std::map<std::string, Part> kParts{
      {"train", Part::train},      {"training", Part::train},      {"val", Part::validation},
      {"valid", Part::validation}, {"validate", Part::validation}, {"validation", Part::validation},
      {"dev", Part::validation},   {"test", Part::test},           {"testing", Part::test},
      {"eval", Part::test},        {"evaluation", Part::test},     {"holdout", Part::test}};
  if (lower_case(name).find("t10k") != std::string::npos) return Part::test;
  std::optional<Part> part;
  for (std::string word : words_in(name)) {
    for (const std::string_view ending : {"set", "data"}) {
      if (word.ends_with(ending)) word.resize(word.size() - ending.size());
    }
    if (kParts.contains(word)) part = kParts.at(word);
  }
  return part;
}

Split& split_of(Data& data, Part part) {
  return part == Part::train ? data.train : part == Part::validation ? data.validation : data.test;
}

SplitFiles split_files(const Listing& listing, Purpose purpose, std::vector<std::string>& warnings) {
  const Paths files = one_set(listing, warnings);
  if (!listing.named) warn_of_missing_shards(files, warnings);
  SplitFiles splits{.location = listing.named ? listing.path : place_of(files.front(), listing.root).set.string()};
  for (const fs::path& file : files) {
    const bool also_unpacked =
        file.extension() == ".gz" && std::ranges::binary_search(files, fs::path(file).replace_extension());
    if (also_unpacked) continue;
    const bool one_split = purpose == Purpose::prediction || (purpose == Purpose::training && files.size() == 1);
    const Part part = one_split ? Part::train : place_of(file, listing.root).part.value_or(Part::train);
    (part == Part::train ? splits.train : part == Part::validation ? splits.validation : splits.test).push_back(file);
  }
  if (purpose == Purpose::training && splits.train.empty())
    throw bad_input("{}: found nothing to train on: every file is named for validation or test", listing.path);
  if (purpose == Purpose::training) warn_of_unnamed_files(splits.train, listing.root, warnings);
  return splits;
}

}  // namespace ringlet
