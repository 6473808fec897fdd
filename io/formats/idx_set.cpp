// Pairs the image and label files of a set like MNIST.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/data/splits.h"
#include "io/formats/format.h"
#include "io/formats/idx.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

// "emnist-digits-train-images-idx3-ubyte.gz" is {"emnist-digits-", Part::train, true}.
struct IdxName {
  std::string set;
  Part part = Part::train;
  bool images = false;
};

std::optional<IdxName> parse_name(const fs::path& path) {
  static const std::regex kPattern(
      R"((.*[-_.])?(train|training|val|valid|validation|t10k|test)[-_.](images|labels)([-_.]idx\d)?([-_.]ubyte|-int)?(\.idx)?(\.gz)?)");
  if (!is_called(path, "*@(images|labels)*")) return std::nullopt;  // Far quicker, among a million photos.
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  std::smatch parts;
  if (!std::regex_match(name, parts, kPattern)) return std::nullopt;
  return IdxName{parts[1], part_named(parts[2]).value_or(Part::train), parts[3] == "images"};
}

bool has_mnist_name(const fs::path& file) { return parse_name(file).has_value(); }

// A file of any other name is known by its header.
IdxName identify(const fs::path& file) {
  if (const std::optional<IdxName> name = parse_name(file)) return *name;
  return {"", part_named(file.filename().string()).value_or(Part::train), idx_dimensions(unpacked_start(file)) > 1};
}

// Naming one file means its whole set in training, and its split in evaluation.
std::vector<fs::path> candidates(Listing& listing, Purpose purpose) {
  std::vector<fs::path> files = listing.files;
  const std::optional<IdxName> named = listing.named && files.size() == 1 ? parse_name(files.front()) : std::nullopt;
  if (named && purpose != Purpose::prediction) {
    files.clear();
    for (const fs::path& file : fs::directory_iterator(fs::absolute(listing.files.front()).parent_path())) {
      const std::optional<IdxName> name = fs::is_directory(file) ? std::nullopt : parse_name(file);
      if (name && name->set == named->set && (purpose == Purpose::training || name->part == named->part))
        files.push_back(file);
    }
    std::ranges::sort(files);
  }
  if (std::ranges::none_of(files, has_mnist_name)) return files;
  for (const fs::path& file : files) {
    if (!has_mnist_name(file)) listing.others.emplace(file, &kIdxFormat);
  }
  std::erase_if(files, std::not_fn(has_mnist_name));
  return files;
}

struct IdxPair {
  fs::path images;
  fs::path labels;
};

std::map<Part, IdxPair> find_pairs(Listing& listing, Purpose purpose) {
  std::map<Part, IdxPair> pairs;
  std::set<std::string> sets;
  for (const fs::path& file : candidates(listing, purpose)) {
    const IdxName name = identify(file);
    // Some archives unpack each file into a folder of the same name.
    const fs::path folder = parse_name(file.parent_path()) ? file.parent_path().parent_path() : file.parent_path();
    sets.insert((folder / (name.set + "*")).string());
    fs::path& chosen = name.images ? pairs[name.part].images : pairs[name.part].labels;
    if (!chosen.empty() && !has_mnist_name(file) && file != chosen.string() + ".gz") {
      throw bad_input("{}: cannot tell what {} and {} are each for; name them as MNIST's files are named", listing.path,
                      chosen.string(), file.string());
    }
    if (chosen.empty() || chosen.extension() == ".gz") chosen = file;  // torchvision keeps both; plain is faster.
  }
  if (sets.size() > 1)
    throw bad_input("{}: holds several data sets; give --data one of {}", listing.path, fmt::join(sets, ", "));
  return pairs;
}

Data load_idx_set(Listing& listing, const DataOptions& options, Labels& /*labels*/) {
  std::map<Part, IdxPair> pairs = find_pairs(listing, options.purpose);
  const IdxPair& first = pairs.begin()->second;
  Data data{.format = "IDX", .location = (first.images.empty() ? first.labels : first.images).parent_path().string()};
  ArraySplits splits(data);

  if (options.purpose == Purpose::prediction) {
    for (const auto& [part, pair] : pairs) {
      if (!pair.images.empty()) splits.add_unlabelled(read_idx_images(pair.images));
    }
    if (data.unlabelled.empty()) throw bad_input("{}: holds labels, not images", listing.path);
    return data;
  }
  if (options.purpose == Purpose::training) pairs.try_emplace(Part::train);
  data.label_field = "the label files";
  for (const auto& [part, pair] : pairs) {
    if (pair.images.empty() || pair.labels.empty()) {
      throw bad_input("{}: the file {}-{}-ubyte is missing", data.location,
                      part == Part::train  ? "train"
                      : part == Part::test ? "t10k"
                                           : "validation",
                      pair.images.empty() ? "images-idx3" : "labels-idx1");
    }
    ImageArray images = read_idx_images(pair.images);
    splits.add(split_for(part), std::move(images), read_idx_labels(pair.labels), pair.labels.string());
  }
  return data;
}

}  // namespace

const Format kIdxFormat{.name = "IDX",
                        .has_name = has_mnist_name,
                        .has_start = [](std::string_view start) { return idx_dimensions(start) > 0; },
                        .load_images = load_idx_set,
                        .takes_label_feature = false};

}  // namespace ringlet
