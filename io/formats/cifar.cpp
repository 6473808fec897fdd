// CIFAR-10 and CIFAR-100, in both published forms. An image is a plane each of red, green and blue. The binary form
// puts the label before each image, and in CIFAR-100 a coarse label before that. The Python form is pickled dicts.
#include <algorithm>
#include <fstream>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/formats/array_set.h"
#include "io/formats/format.h"
#include "io/formats/pickle.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kCifarSide = 32;
constexpr int64_t kCifarBytes = kCifarSide * kCifarSide * 3;
constexpr int64_t kCifarBatches = 5;

bool is_cifar_10(const fs::path& file) { return is_called(file, "@(data_batch_[1-5]|test_batch)?(.bin)"); }

// CIFAR-100's names are too common to go by alone.
bool has_cifar_name(const fs::path& file) {
  if (!is_called(file, "@(train|test)?(.bin)")) return is_cifar_10(file);
  return fs::exists(file.parent_path() / (file.has_extension() ? "fine_label_names.txt" : "meta"));
}

// "label", or in CIFAR-100 "fine_label" or "coarse_label". The files' keys and names are made from it.
std::string cifar_field(const fs::path& file, const std::string& asked) {
  const std::vector<std::string> fields =
      is_cifar_10(file) ? std::vector<std::string>{"label"} : std::vector<std::string>{"fine_label", "coarse_label"};
  for (const std::string& field : fields) {
    if (asked.empty() || asked == field || asked == field + "s") return field;
  }
  throw bad_input("--label-feature {}: {} has only {}", asked, file.string(), in_quotes(fields));
}

struct CifarBatch {
  ImageArray images;
  std::vector<int32_t> labels;
};

CifarBatch read_cifar_batch(const fs::path& file, const std::string& field) {
  const bool binary = file.has_extension();
  Pickle pickle = binary ? Pickle{.longest_bytes = {0, InputFile(file).size()}} : scan_pickle(file);
  const Span stored = pickle.longest_bytes;
  const int64_t gap = !binary ? 0 : is_cifar_10(file) ? 1 : 2;
  const int64_t count = stored.size() / (gap + kCifarBytes);
  if (count == 0 || stored.size() % (gap + kCifarBytes) != 0) {
    throw bad_input("{}: cut short or damaged: its {} bytes of images are no multiple of {}; copy or download it again",
                    file.string(), stored.size(), gap + kCifarBytes);
  }

  CifarBatch batch{{.array = {.name = file.string(), .bytes = ByteStore(file, stored.begin, stored.size())},
                    .shape = {count, kCifarSide, kCifarSide, 3},
                    .planar = true,
                    .gap = gap}};
  const int64_t label_at = field == "fine_label" ? 1 : 0;
  for (int64_t row = 0; binary && row < count; ++row)
    batch.labels.push_back(
        static_cast<int32_t>(batch.images.array.numbers(row * (gap + kCifarBytes) + label_at, 1)[0]));
  for (const std::string& label : pickle.lists[field + "s"])
    batch.labels.push_back(static_cast<int32_t>(std::clamp<double>(parse_number(label).value_or(-1), -1, kMaxClasses)));
  return batch;
}

// None if their file is not there.
std::vector<std::string> cifar_class_names(const fs::path& batch, const std::string& field) {
  const bool binary = batch.has_extension();
  const fs::path file = batch.parent_path() / (is_cifar_10(batch) ? (binary ? "batches.meta.txt" : "batches.meta")
                                                                  : (binary ? field + "_names.txt" : "meta"));
  if (!fs::exists(file)) return {};
  if (!binary) return scan_pickle(file).lists[field + "_names"];
  std::vector<std::string> names;
  std::ifstream lines(file);
  for (std::string name; lines >> name;) names.push_back(name);
  return names;
}

Data load_cifar(Listing& listing, const DataOptions& options, Labels& labels) {
  const SplitFiles found = split_files(listing, options.purpose);
  const fs::path& first = found.files.front().path;
  const auto batches =
      std::ranges::count_if(listing.files, [](const fs::path& file) { return is_called(file, "data_*"); });
  if (options.purpose == Purpose::training && !listing.named && is_cifar_10(first) && batches < kCifarBatches) {
    throw bad_input(
        "{}: has only {} of CIFAR-10's {} training batches; fetch the rest, or give --data a quoted glob of "
        "these files",
        listing.path, batches, kCifarBatches);
  }

  const std::string field = cifar_field(first, options.label_feature);
  Data data{.format = is_cifar_10(first) ? "CIFAR-10" : "CIFAR-100",
            .location = found.location,
            .label_field = in_quotes(field)};
  labels.name_all(cifar_class_names(first, field), found.location);
  ArraySplits splits(data);
  for (const auto& [file, part] : found.files) {
    CifarBatch batch = read_cifar_batch(file, field);
    if (options.purpose == Purpose::prediction) {
      splits.add_unlabelled(std::move(batch.images));
    } else {
      splits.add(split_for(part), std::move(batch.images), batch.labels, file.string());
    }
  }
  return data;
}

}  // namespace

const Format kCifarFormat{.name = "CIFAR", .has_name = has_cifar_name, .load_images = load_cifar};

}  // namespace ringlet
