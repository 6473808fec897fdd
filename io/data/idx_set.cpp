#include "io/data/idx_set.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "engine/errors.h"
#include "io/data/idx.h"
#include "io/data/splits.h"
#include "io/table/cells.h"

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
  const std::string name = lower_case(path.filename().string());
  std::smatch parts;
  if (!std::regex_match(name, parts, kPattern)) return std::nullopt;
  return IdxName{parts[1], part_named(parts[2]).value_or(Part::train), parts[3] == "images"};
}

// A file of any other name is known by its header.
IdxName identify(const fs::path& file) {
  if (const std::optional<IdxName> name = parse_name(file)) return *name;
  return {"", part_named(file.filename().string()).value_or(Part::train), idx_dimensions(unpacked_start(file)) > 1};
}

// Naming one file means its whole set in training, and its split in evaluation.
std::vector<fs::path> candidates(const Listing& listing, Purpose purpose) {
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
  if (std::ranges::any_of(files, has_mnist_name)) std::erase_if(files, std::not_fn(has_mnist_name));
  return files;
}

struct IdxPair {
  fs::path images;
  fs::path labels;
};

std::map<Part, IdxPair> find_pairs(const Listing& listing, Purpose purpose) {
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

// One file of images with its labels, or any number without.
class IdxDataset final : public Dataset {
 public:
  // The first images give `data` its shape, and all others must have it.
  void add_images(const fs::path& path, Data& data) {
    IdxImages images = read_idx_images(path);
    const Images shape = images.shape;
    if (data.channels == 0) std::tie(data.height, data.width, data.channels) = std::tie(shape.h, shape.w, shape.c);
    if (std::tie(data.height, data.width, data.channels) != std::tie(shape.h, shape.w, shape.c)) {
      throw bad_input("{}: its images are {}x{}x{}, but the others are {}x{}x{}", path.string(), shape.h, shape.w,
                      shape.c, data.height, data.width, data.channels);
    }
    files_.push_back({path.string(), size(), std::move(images)});
    labels_.resize(size() + shape.n, kNoLabel);
  }

  void add_labels(const fs::path& path) {
    const int64_t images = size();
    labels_ = read_idx_labels(path);
    if (size() != images)
      throw bad_input("{} has {} images, but {} has {} labels", files_.front().name, images, path.string(), size());
    files_.front().name = path.string();  // Only a label can be wrong from here on.
  }

  int64_t size() const override { return std::ssize(labels_); }
  int32_t label(int64_t row) const override { return labels_[row]; }

  bool in_memory() const override {
    return std::ranges::all_of(files_,
                               [](const File& one) { return !one.images.file && one.images.unpacked.in_memory(); });
  }

  std::string where(int64_t row) const override {
    const File& file = file_of(row);
    return fmt::format("{}: row {}", file.name, row - file.first_row);
  }

  void read(int64_t row, std::span<uint8_t> pixels) const override {
    const File& file = file_of(row);
    file.images.read(row - file.first_row, pixels);
  }

 private:
  struct File {
    std::string name;
    int64_t first_row;
    IdxImages images;
  };

  const File& file_of(int64_t row) const {
    return *std::prev(std::ranges::upper_bound(files_, row, {}, &File::first_row));
  }

  std::vector<File> files_;
  std::vector<int32_t> labels_;
};

Split load_pair(const IdxPair& pair, Part part, Data& data) {
  if (pair.images.empty() || pair.labels.empty()) {
    throw bad_input("{}: the file {}-{}-ubyte is missing", data.location,
                    part == Part::train  ? "train"
                    : part == Part::test ? "t10k"
                                         : "validation",
                    pair.images.empty() ? "images-idx3" : "labels-idx1");
  }
  const auto dataset = std::make_shared<IdxDataset>();
  dataset->add_images(pair.images, data);
  dataset->add_labels(pair.labels);
  return Split(dataset);
}

}  // namespace

bool has_mnist_name(const fs::path& file) { return parse_name(file).has_value(); }

Data load_idx_set(const Listing& listing, Purpose purpose) {
  std::map<Part, IdxPair> pairs = find_pairs(listing, purpose);
  const IdxPair& first = pairs.begin()->second;
  Data data{.format = "IDX", .location = (first.images.empty() ? first.labels : first.images).parent_path().string()};

  if (purpose == Purpose::prediction) {
    const auto dataset = std::make_shared<IdxDataset>();
    for (const auto& [part, pair] : pairs) {
      if (!pair.images.empty()) dataset->add_images(pair.images, data);
    }
    if (dataset->size() == 0) throw bad_input("{}: holds labels, not images", listing.path);
    data.unlabelled = Split(dataset);
    return data;
  }
  if (purpose == Purpose::training) pairs.try_emplace(Part::train);
  data.label_field = "the label files";
  for (const auto& [part, pair] : pairs) split_of(data, part) = load_pair(pair, part, data);
  return data;
}

}  // namespace ringlet
