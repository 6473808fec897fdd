#include "io/data/idx_set.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "engine/errors.h"
#include "io/data/idx.h"
#include "io/data/paths.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

// "emnist-digits-train-images-idx3-ubyte.gz" is {"emnist-digits-", "train", "images"}.
struct IdxName {
  std::string set;
  std::string split;
  std::string role;
};

std::optional<IdxName> parse_name(const fs::path& path) {
  static const std::regex kPattern(
      R"((.*[-_.])?(train|training|val|valid|validation|t10k|test)[-_.](images|labels)([-_.]idx\d)?([-_.]ubyte|-int)?(\.idx)?(\.gz)?)");
  std::string name = path.filename().string();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::smatch parts;
  if (!std::regex_match(name, parts, kPattern)) return std::nullopt;
  const std::string word = parts[2];
  return IdxName{parts[1],
                 word.starts_with("train") ? "train"
                 : word.starts_with("val") ? "validation"
                                           : "test",
                 parts[3]};
}

// The files of one set, by split and role.
using IdxFiles = std::map<std::pair<std::string, std::string>, fs::path>;

IdxFiles find_files(const std::string& path) {
  // Naming one file means its whole set.
  const std::optional<IdxName> named = fs::is_regular_file(path) ? parse_name(path) : std::nullopt;
  const auto belongs = [&](const fs::path& file) {
    const std::optional<IdxName> name = parse_name(file);
    return name && (!named || name->set == named->set);
  };

  IdxFiles files;
  std::set<std::string> sets;
  for (const fs::path& file : files_under(named ? fs::absolute(path).parent_path().string() : path, belongs)) {
    const std::optional<IdxName> name = parse_name(file);
    if (!name) continue;
    // Some archives unpack each file into a folder of the same name.
    const fs::path folder = parse_name(file.parent_path()) ? file.parent_path().parent_path() : file.parent_path();
    sets.insert((folder / (name->set + "*")).string());
    fs::path& chosen = files[{name->split, name->role}];
    if (chosen.empty() || chosen.extension() == ".gz") chosen = file;  // torchvision keeps both; plain is faster.
  }
  if (files.empty()) {
    throw bad_input(
        "{}: no data found; expected IDX files such as train-images-idx3-ubyte and train-labels-idx1-ubyte, gzipped or "
        "not",
        path);
  }
  if (sets.size() > 1)
    throw bad_input("{}: holds several data sets; give --data one of {}", path, fmt::join(sets, ", "));
  return files;
}

class IdxDataset final : public Dataset {
 public:
  IdxDataset(const fs::path& images, const fs::path& labels)
      : images_(read_idx_images(images)), labels_(read_idx_labels(labels)), label_file_(labels.string()) {
    if (images_.shape.n != size()) {
      throw bad_input("{} has {} images, but {} has {} labels", images.string(), images_.shape.n, label_file_, size());
    }
  }

  const Images& shape() const { return images_.shape; }
  int64_t size() const override { return std::ssize(labels_); }
  int32_t label(int64_t row) const override { return labels_[row]; }
  bool in_memory() const override { return true; }
  std::string where(int64_t row) const override { return fmt::format("{}: row {}", label_file_, row); }

  void read(int64_t row, std::span<uint8_t> pixels) const override {
    std::copy_n(&images_.pixels[row * pixels.size()], pixels.size(), pixels.begin());
  }

 private:
  IdxImages images_;
  std::vector<int32_t> labels_;
  std::string label_file_;
};

Split load_split(const IdxFiles& files, const std::string& split, Data& data) {
  const auto images = files.find({split, "images"});
  const auto labels = files.find({split, "labels"});
  if (images == files.end() && labels == files.end() && split != "train") return {};
  if (images == files.end() || labels == files.end()) {
    throw bad_input("{}: the file {}-{}-ubyte is missing", data.location, split == "test" ? "t10k" : split,
                    images == files.end() ? "images-idx3" : "labels-idx1");
  }

  const auto dataset = std::make_shared<IdxDataset>(images->second, labels->second);
  const Images& shape = dataset->shape();
  if (split == "train") std::tie(data.height, data.width, data.channels) = std::tie(shape.h, shape.w, shape.c);
  if (std::tie(data.height, data.width, data.channels) != std::tie(shape.h, shape.w, shape.c)) {
    throw bad_input("{}: its images are {}x{}x{}, but the training images are {}x{}x{}", images->second.string(),
                    shape.h, shape.w, shape.c, data.height, data.width, data.channels);
  }
  return Split(dataset);
}

}  // namespace

Data load_idx_set(const std::string& path) {
  const IdxFiles files = find_files(path);
  Data data{.format = "IDX", .location = files.begin()->second.parent_path().string()};
  data.train = load_split(files, "train", data);
  data.validation = load_split(files, "validation", data);
  data.test = load_split(files, "test", data);
  return data;
}

}  // namespace ringlet
