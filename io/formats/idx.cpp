#include "io/formats/idx.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <regex>
#include <set>

#include "engine/errors.h"
#include "io/foreign.h"
#include "io/formats/format.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

enum IdxType : uint8_t { kUnsignedByte = 0x08, kByte = 0x09, kShort = 0x0B, kInt = 0x0C };

class IdxFile {
 public:
  explicit IdxFile(const fs::path& path) : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) throw error(std::strerror(errno));
    std::array<char, 4> word{};
    const int64_t got = read(word.data(), std::ssize(word));
    if (got < std::ssize(word) || word[0] != 0 || word[1] != 0 || word[3] == 0) {
      std::string start(word.begin(), word.begin() + got);
      start.resize(kTellingBytes);
      start.resize(got + read(&start[got], kTellingBytes - got));
      throw error("not an IDX file" + what_it_is_instead(start));
    }
    type = word[2];
    shape.resize(static_cast<uint8_t>(word[3]));
    for (int64_t& size : shape) {
      if (read(word.data(), std::ssize(word)) < std::ssize(word)) throw error("cut short within its header");
      size = static_cast<int64_t>(Element{'u', 4, true}.number(word.data()));
    }
  }

  Error error(std::string_view problem) const { return bad_input("{}: {}", path_.string(), problem); }

  void read_into(Array& array) {
    if (gzdirect(file_.get()) != 0) return array.read_from(path_, gztell(file_.get()));
    array.read_from([&](char* to, int64_t bytes) { return read(to, bytes); });
    if (status_ == Z_BUF_ERROR) throw error("cut short: its gzip checksum is missing; copy or download it again");
  }

  uint8_t type = 0;
  Shape shape;

 private:
  int64_t read(char* to, int64_t bytes) {
    const auto got = static_cast<int64_t>(gzfread(to, 1, bytes, file_.get()));
    const char* problem = gzerror(file_.get(), &status_);  // Starts with the file's name.
    if (status_ != Z_OK && status_ != Z_BUF_ERROR) throw bad_input("{} (the file is damaged or unreadable)", problem);
    return got;
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  int status_ = Z_OK;
};

// The number of dimensions of the IDX file that starts so, once unpacked; 0 if it is none.
int idx_dimensions(std::string_view start) {
  constexpr size_t kShortestHeader = 8;
  constexpr int kMostDimensions = 4;
  if (start.size() < kShortestHeader || start[0] != 0 || start[1] != 0) return 0;
  return start[2] >= kUnsignedByte && start[2] <= kInt && start[3] > 0 && start[3] <= kMostDimensions ? start[3] : 0;
}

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

// Pairs the image and label files of a set like MNIST.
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

ImageArray read_idx_images(const fs::path& path) {
  IdxFile file(path);
  const Shape& shape = file.shape;
  if (shape.size() == 1) throw file.error("holds labels, not images; are the image and label files swapped?");
  if (shape.size() != 3 && shape.size() != 4) {
    throw file.error(fmt::format("images are [N, H, W] or [N, H, W, C], not {}", to_string(shape)));
  }
  if (file.type != kUnsignedByte)
    throw file.error(fmt::format("pixels must be unsigned bytes (type 0x08), not type {:#04x}", file.type));

  ImageArray images{{path.string(), shape}, {shape[0], shape[1], shape[2], shape.size() == 4 ? shape[3] : 1}};
  images.require_within_limits();
  file.read_into(images.array);
  return images;
}

std::vector<int32_t> read_idx_labels(const fs::path& path) {
  constexpr int64_t kQmnistColumns = 8;
  static const std::map<uint8_t, Element> kIntegers{
      {kUnsignedByte, {'u', 1}}, {kByte, {'i', 1}}, {kShort, {'i', 2, true}}, {kInt, {'i', 4, true}}};
  IdxFile file(path);
  if (file.shape.size() >= 3) throw file.error("holds images, not labels; are the image and label files swapped?");
  if (!kIntegers.contains(file.type))
    throw file.error(fmt::format("labels must be integers, not type {:#04x}", file.type));

  Array array{path.string(), file.shape, kIntegers.at(file.type)};
  file.read_into(array);
  return numbered_labels(array, file.type == kInt && file.shape.back() == kQmnistColumns);
}

}  // namespace ringlet
