#include "io/data/splits.h"

#include <absl/strings/match.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/data/byte_store.h"
#include "io/data/sampler.h"
#include "kernels/random.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOf = "-of-";

// The 4 of "train-00000-of-00004.csv", or 0.
int64_t promised_shards(const std::string& name) {
  const size_t of = name.rfind(kOf);
  const bool follows_a_number = of != std::string::npos && of > 0 && absl::ascii_isdigit(name[of - 1]);
  return follows_a_number ? std::strtol(&name[of + kOf.size()], nullptr, 10) : 0;
}

struct Place {
  fs::path file;
  std::optional<Part> part;
  fs::path folder;  // On the way to the file, the last before any that is named for a split.
  fs::path named;   // The file, or that folder for a split.
};

Place place_of(const fs::path& file, const fs::path& root) {
  fs::path folder = root;
  for (const fs::path& name : file.lexically_relative(root).parent_path()) {
    if (const std::optional<Part> part = part_named(name.string())) return {file, part, folder, folder / name};
    folder /= name;
  }
  return {file, part_named(file.filename().string()), folder, file};
}

// full.csv beside train.csv may well have the test rows in it.
void leave_out_unnamed(std::vector<Place>& places, Listing& listing) {
  const auto train = std::ranges::find(places, Part::train, &Place::part);
  const auto unnamed = std::ranges::find_if(places, [](const Place& place) { return !place.part; });
  if (train == places.end() || unnamed == places.end()) return;
  if (listing.named) {
    throw bad_input("{}: {} is for training, but the name of {} says no split; leave it out, or rename it",
                    listing.path, train->file.string(), unnamed->file.string());
  }
  const std::string example = unnamed->file.string();
  const size_t count = std::erase_if(places, [](const Place& place) { return !place.part; });
  listing.notes.push_back(fmt::format("passed over {}{}, named for no split", example,
                                      count > 1 ? fmt::format(" and {} more", count - 1) : ""));
}

// Of files that are the same within a split, the one with the shortest path stays.
void leave_out_copies(std::vector<Place>& places, Listing& listing) {
  constexpr int64_t kComparedFirst = 64 << 10;
  std::ranges::sort(places, {}, [](const Place& place) { return std::pair(place.file.native().size(), place.file); });
  std::map<std::tuple<std::optional<Part>, int64_t, size_t>, Paths> alike;
  std::vector<std::string> copies;
  std::erase_if(places, [&](const Place& place) {
    const InputFile file(place.file);
    Paths& earlier = alike[{place.part, file.size(), std::hash<std::string>()(file.start(kComparedFirst))}];
    const auto same =
        std::ranges::find_if(earlier, [&](const fs::path& one) { return have_same_bytes(one, place.file); });
    if (file.size() == 0 || same == earlier.end()) {
      earlier.push_back(place.file);
      return false;
    }
    copies.push_back(fmt::format("{}, a copy of {}", place.file.string(), same->string()));
    return true;
  });
  if (copies.empty()) return;
  listing.notes.push_back(
      fmt::format("passed over {}{}", copies.front(),
                  copies.size() > 1 ? fmt::format(", and {} more like it", copies.size() - 1) : ""));
}

void require_one_set(const std::vector<Place>& places, const Listing& listing,
                     std::span<const std::string_view> ignored) {
  std::map<Part, const Place*> firsts;
  const auto name_of = [&](const Place& place) {
    return std::pair(set_name(place.named, ignored), place.named == place.file);
  };
  for (const Place& place : places) {
    const Place* other = firsts.try_emplace(place.part.value_or(Part::train), &place).first->second;
    if (place.folder / "" != places.front().folder / "") {
      other = &places.front();
    } else if (name_of(place) == name_of(*other)) {
      continue;
    }
    throw bad_input(
        "{}: holds several data sets, as {} and {} show; give --data one set's folder, or a quoted glob of "
        "the files that belong together",
        listing.path, other->file.string(), place.file.string());
  }
}

// A glob may well be meant to pick some of them.
void require_all_shards(const std::vector<Place>& places, Listing& listing) {
  std::map<std::pair<fs::path, std::string>, Paths> sets;
  for (const Place& place : places) sets[{place.file.parent_path(), set_name(place.file)}].push_back(place.file);
  for (const auto& [name, shards] : sets) {
    const int64_t promised = promised_shards(shards.front().filename().string());
    if (std::ssize(shards) >= promised) continue;
    const std::string found =
        fmt::format("{} of the {} shards like {}", shards.size(), promised, shards.front().string());
    if (!listing.named) {
      throw bad_input("{}: has only {}; fetch the rest, or give --data a quoted glob of these files", listing.path,
                      found);
    }
    listing.notes.push_back("--data names " + found);
  }
}

}  // namespace

bool is_called(const fs::path& file, const char* pattern) {
  return fnmatch(pattern, file.filename().c_str(), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

std::optional<Part> part_named(const std::string& name) {
  static const std::map<std::string, Part> kParts{
      {"train", Part::train},      {"training", Part::train},      {"val", Part::validation},
      {"valid", Part::validation}, {"validate", Part::validation}, {"validation", Part::validation},
      {"dev", Part::validation},   {"test", Part::test},           {"testing", Part::test},
      {"eval", Part::test},        {"evaluation", Part::test},     {"holdout", Part::test}};
  if (absl::StrContains(absl::AsciiStrToLower(name), "t10k")) return Part::test;
  std::optional<Part> part;
  for (std::string word : words_in(name)) {
    for (const std::string_view ending : {"set", "data"}) {
      if (word.ends_with(ending)) word.resize(word.size() - ending.size());
    }
    if (kParts.contains(word)) part = kParts.at(word);
  }
  return part;
}

std::optional<Part> part_of(const fs::path& file, const fs::path& root) { return place_of(file, root).part; }

bool names_a_split_column(std::string_view name) {
  const std::string key = name_key(name);
  return key == "split" || key == "usage" || key == "set" || key == "subset" || key == "partition";
}

// Kaggle's public test rows are those that entrants tune on.
std::optional<Part> part_in_cell(std::string_view cell) {
  return name_key(cell) == "publictest" ? Part::validation : part_named(std::string(cell));
}

Split Data::* split_for(Part part) {
  return part == Part::train ? &Data::train : part == Part::validation ? &Data::validation : &Data::test;
}

// A number before the split's word is part of the name, as in cifar10_train.
std::string set_name(const fs::path& file, std::span<const std::string_view> ignored) {
  std::string name = file.filename().string();
  const int64_t shards = promised_shards(name);
  if (shards > 0) name.resize(name.rfind(kOf));
  if (shards == 0 && is_called(file, "*.@(gz|gzip|z|zz|zlib)")) name = file.stem().string();
  if (shards == 0) name = fs::path(name).stem().string();

  const std::vector<std::string> words = words_in(name);
  std::string common = std::to_string(shards);
  bool before_the_split = false;
  for (const std::string& word : std::views::reverse(words)) {
    before_the_split = before_the_split || part_named(word);
    if ((before_the_split || !absl::ascii_isdigit(word.front())) && std::ranges::count(ignored, word) == 0)
      common += " " + word;
  }
  return common;
}

bool is_submission(const fs::path& file) { return is_called(file, "@(sample?([-_ ])submission*|*submission.csv*)"); }

Paths SplitFiles::of(Part part) const {
  Paths paths;
  for (const SplitFile& file : files) {
    if (file.part == part) paths.push_back(file.path);
  }
  return paths;
}

SplitFiles split_files(Listing& listing, Purpose purpose, std::span<const std::string_view> ignored) {
  std::vector<Place> places;
  const bool only_submissions = std::ranges::all_of(listing.files, is_submission);
  for (const fs::path& file : listing.files) {
    const bool also_unpacked =
        file.extension() == ".gz" && std::ranges::binary_search(listing.files, fs::path(file).replace_extension());
    if (!also_unpacked && (only_submissions || !is_submission(file))) places.push_back(place_of(file, listing.root));
  }
  if (purpose != Purpose::prediction) leave_out_unnamed(places, listing);
  if (purpose != Purpose::prediction && !listing.named) {
    leave_out_copies(places, listing);
    require_one_set(places, listing, ignored);
  }
  require_all_shards(places, listing);

  const bool one_split = purpose == Purpose::prediction || (purpose == Purpose::training && places.size() == 1);
  SplitFiles splits{.location = listing.named ? listing.path : places.front().folder.string()};
  for (const Place& place : places)
    splits.files.push_back({place.file, one_split ? Part::train : place.part.value_or(Part::train)});
  std::ranges::sort(splits.files, {}, [](const SplitFile& file) { return std::tie(file.part, file.path); });
  return splits;
}

void hold_out(Data& data, const DataOptions& options) {
  constexpr double kDefaultShare = 0.2;
  const bool wants_some = options.purpose == Purpose::training && data.validation.empty() && data.test.empty();
  const double amount = data.val_split = options.val_split.value_or(wants_some ? kDefaultShare : 0);
  if (amount > 1 && amount != std::floor(amount))
    throw bad_input("--val-split must be a fraction below 1 or a whole count, not {}", amount);
  if (amount == 0) return;
  if (!data.validation.empty())
    throw bad_input("--val-split {}: {} has a validation split already", amount, data.location);
  const int64_t total = data.train.size();
  const double count = amount < 1 ? std::max(1.0, std::round(amount * static_cast<double>(total))) : amount;
  if (count >= static_cast<double>(total)) {
    throw bad_input("--val-split {} leaves none of the {} rows to train on", amount, total);
  }

  std::vector<int64_t>& rows = data.train.rows;
  shuffle(rows, options.seed, kSplitStream, 0);
  data.validation.dataset = data.train.dataset;
  data.validation.rows.assign(rows.end() - static_cast<int64_t>(count), rows.end());
  rows.resize(total - data.validation.size());
  std::ranges::sort(rows);
  std::ranges::sort(data.validation.rows);
}

}  // namespace ringlet
