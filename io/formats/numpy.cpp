// NumPy's arrays, as images or as a table.
#include <algorithm>
#include <regex>
#include <utility>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/formats/array_set.h"
#include "io/formats/format.h"
#include "io/formats/npy.h"
#include "io/limits.h"
#include "io/table/table_set.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Entries = std::vector<NpyEntry>;

constexpr auto kRoleWords = std::to_array<std::string_view>(
    {"y", "label", "labels", "target", "targets", "x", "image", "images", "img", "imgs", "data", "features", "inputs"});
constexpr auto kLabelWords = std::span(kRoleWords).first<5>();
constexpr auto kInputWords = std::span(kRoleWords).subspan<5>();

struct NumpyPair {
  Part part = Part::train;
  NpyEntry inputs;
  std::optional<NpyEntry> labels;  // Never when predicting.
};

struct NumpySet {
  std::string location;
  std::vector<NumpyPair> pairs;  // Those for training first.
  std::optional<NpyEntry> class_names;
};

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

// Which NumPy arrays are the inputs and the labels of which split, by the names that people give them.
// `inputs` and `labels` are names that the user gave, or empty. Arrays that it has no use for go into the notes.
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

// Channels come last, unless only the first size is small enough for them.
ImageArray as_images(Array array, const DataOptions& options) {
  Shape shape = array.shape;
  if (const ModelDescription* model = options.model) {
    const auto [height, width] = model->source_size;
    const int64_t channels = model->problem.channels;
    const bool just_one = channels == 1 ? shape == Shape{height, width} : shape == Shape{height, width, channels};
    if (just_one) shape.insert(shape.begin(), 1);
    if (channels == 1 && shape.size() == 2 && shape[1] == height * width) shape = {shape[0], height, width};
  }
  if (shape.size() == 2) {
    const int64_t side = std::llround(std::sqrt(shape[1]));
    if (side * side == shape[1]) shape = {shape[0], side, side};
  }
  const bool one_colour_image = shape.size() == 3 && shape[2] <= kMaxImageChannels && shape[1] > kMaxImageChannels;
  if (shape.size() == 3) shape.push_back(1);
  if (shape.size() != 4 || one_colour_image) {
    throw bad_input(
        "{}: images are [N, H, W], [N, H, W, C], [N, C, H, W] or flat grey squares, not {}; reshape them, or "
        "if it is a table, use --model linear or mlp",
        array.name, to_string(array.shape));
  }
  const bool planar = shape[1] <= kMaxImageChannels && shape[3] > kMaxImageChannels;
  if (planar) shape = {shape[0], shape[2], shape[3], shape[1]};
  ImageArray images{std::move(array), {shape[0], shape[1], shape[2], shape[3]}, planar};
  images.require_within_limits();
  return images;
}

// Bytes are read only until one shows that they are not all 0 or 1.
void find_white(ImageArray& images, const DataOptions& options, Data& data) {
  const bool bytes = images.array.element.is_byte();
  const int64_t each = images.shape.h * images.shape.w * images.shape.c;
  PixelRange range;
  for (int64_t image = 0; image < images.shape.n && (!bytes || range.most <= 1); ++image) {
    for (const double value : images.array.numbers(image * each, each)) range.add(value);
  }
  if (!bytes) data.pixels = options.pixel_rules();
  images.white = range.white(bytes ? PixelRules{} : data.pixels, images.array.name);
}

std::vector<std::string> texts_in(const Array& array) {
  if (array.shape.empty() || element_count(array.shape) != array.shape[0])
    throw bad_input("{}: expected the shape [N] or [N, 1], not {}", array.name, to_string(array.shape));
  std::vector<std::string> texts(array.shape[0]);
  for (int64_t i = 0; i < array.shape[0]; ++i) texts[i] = array.text(i);
  return texts;
}

Data load_numpy_images(Listing& listing, const DataOptions& options, Labels& labels) {
  const NumpySet set = find_arrays(listing, options.purpose, options.image_feature, options.label_feature);
  Data data{.format = "NumPy", .location = set.location};
  ArraySplits splits(data);
  for (const NumpyPair& pair : set.pairs) {
    ImageArray images = as_images(read_npy(pair.inputs), options);
    find_white(images, options, data);
    if (!pair.labels) {
      splits.add_unlabelled(std::move(images));
      continue;
    }
    const Array array = read_npy(*pair.labels);
    if (data.label_field.empty()) {
      data.label_field = array.name;
      labels.numbered = !array.element.is_text();
    }
    if (labels.numbered == array.element.is_text())
      throw bad_input("{} and {}: one has numbers for labels, and the other text", data.label_field, array.name);
    std::vector<int32_t> keys = labels.numbered ? numbered_labels(array) : std::vector<int32_t>();
    if (!labels.numbered) {
      for (const std::string& name : texts_in(array)) keys.push_back(labels.key_for(name, array.name));
    }
    splits.add(split_for(pair.part), std::move(images), keys, array.name);
  }
  if (set.class_names && labels.numbered)
    labels.name_all(texts_in(read_npy(*set.class_names)), set.class_names->name());
  return data;
}

// As a CSV text with the columns x0, x1, ... and the target, so that a table has one reader. Numbers are written in
// full, and come back exactly.
CsvFile as_csv(const NumpyPair& pair, const std::string& target, const std::vector<std::string>& class_names) {
  const auto inputs = std::make_shared<const Array>(read_npy(pair.inputs));
  const Shape& shape = inputs->shape;
  if (shape.size() != 1 && shape.size() != 2)
    throw bad_input("{}: a table is [rows, columns], not {}", inputs->name, to_string(shape));
  const auto targets = std::make_shared<std::vector<std::string>>();
  if (pair.labels) {
    const Array array = read_npy(*pair.labels);
    *targets = texts_in(array);
    if (array.shape[0] != shape[0])
      throw bad_input("{} has {} rows, but {} has {}", inputs->name, shape[0], array.name, array.shape[0]);
    const bool numbered = !class_names.empty() && !array.element.is_text();
    int64_t row = 0;
    for (const int32_t label : numbered ? numbered_labels(array) : std::vector<int32_t>()) {
      if (label < 0 || label >= std::ssize(class_names))
        throw bad_input("{}: row {}: label {} is none of the {} named classes", array.name, row, label,
                        class_names.size());
      (*targets)[row++] = class_names[label];
    }
  }

  const auto open = [=, width = shape.size() == 2 ? shape[1] : 1]() -> TextSource {
    return [=, row = int64_t{-1}, line = std::string()]() mutable -> std::string_view {
      line.clear();
      if (row == inputs->shape[0]) return line;
      for (int64_t i = 0; i < width; ++i)
        line += csv_quoted(row < 0 ? fmt::format("x{}", i) : inputs->text(row * width + i)) + ',';
      if (!targets->empty()) line += csv_quoted(row < 0 ? target : (*targets)[row]);
      ++row;
      return line += '\n';
    };
  };
  return {{inputs->name, open, -1}, split_for(pair.part)};
}

Data load_numpy_table(Listing& listing, const DataOptions& given) {
  DataOptions options = given;
  if (options.model != nullptr && options.model->table) options.target = options.model->table->target.name;
  if (options.target.empty()) options.target = "y";
  const NumpySet set = find_arrays(listing, options.purpose, "", options.target == "y" ? "" : options.target);
  const auto class_names = set.class_names ? texts_in(read_npy(*set.class_names)) : std::vector<std::string>();
  std::vector<CsvFile> files;
  files.reserve(set.pairs.size());
  for (const NumpyPair& pair : set.pairs) files.push_back(as_csv(pair, options.target, class_names));
  Data data = load_table(std::move(files), set.location, options);
  data.format = "NumPy table";
  return data;
}

}  // namespace

const Format kNumpyFormat{.name = "NumPy",
                          .has_name = [](const std::filesystem::path& file) { return is_called(file, "*.np[yz]"); },
                          .has_start = [](std::string_view start) { return start.starts_with(kNpySignature); },
                          .load_images = load_numpy_images,
                          .load_table = load_numpy_table,
                          .takes_image_feature = true};

}  // namespace ringlet
