// Image files, labelled by their folders or by a table beside them.
#include <algorithm>
#include <set>

#include "engine/errors.h"
#include "io/cells.h"
#include "io/data/byte_store.h"
#include "io/data/image_set.h"
#include "io/formats/format.h"
#include "io/formats/label_table.h"
#include "io/image/formats.h"
#include "io/unicode.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

class ImageFiles final : public ImageSet {
 public:
  void add(const fs::path& file, int32_t label) {
    files_.push_back(file.string());
    labels_.push_back(label);
  }

  bool encoded() const override { return true; }
  std::string where(int64_t row) const override { return files_[row]; }
  std::string stored_bytes(int64_t row) const override { return read_photo(files_[row]); }
  Raster raster(int64_t row, bool header_only) const override {
    return decode_raster(stored_bytes(row), files_[row], header_only);
  }

 private:
  std::vector<std::string> files_;
};

// A folder, with only the images in it and the folders that lead to some.
struct Folder {
  fs::path path;
  std::vector<const fs::path*> images;
  std::map<std::string, Folder> folders;

  bool has_folders_in_folders() const {
    return std::ranges::any_of(folders, [](const auto& inner) { return !inner.second.folders.empty(); });
  }

  void add_all_to(std::vector<Photo>& photos, const Photo& like) const {
    for (const fs::path* image : images) photos.push_back({image, like.part, like.label});
    for (const auto& inner : folders) inner.second.add_all_to(photos, like);
  }
};

Folder tree_of(const Listing& listing) {
  Folder top{listing.root};
  for (const fs::path& file : listing.files) {
    Folder* folder = &top;
    for (const fs::path& name : file.lexically_relative(listing.root).parent_path())
      folder = &folder->folders.try_emplace(name.string(), Folder{folder->path / name}).first->second;
    folder->images.push_back(&file);
  }
  return top;
}

// Archives often unpack into one more folder: flower_photos/, seg_train/seg_train/.
const Folder& unwrapped(const Folder& folder) {
  return folder.folders.size() == 1 && folder.has_folders_in_folders() ? unwrapped(folder.folders.begin()->second)
                                                                       : folder;
}

// "train" can be a class too, but it then has no folders of its own, and other classes beside it. So can
// "positive_test" beside "negative_test", since one split would not have two names.
bool holds_splits(const Folder& top) {
  std::set<std::optional<Part>> parts;
  std::set<std::string> names;
  for (const auto& [name, folder] : top.folders) {
    if (part_named(name) && !folder.folders.empty()) return true;
    parts.insert(part_named(name));
    names.insert(set_name(name));
  }
  return !parts.empty() && !parts.contains(std::nullopt) && (parts.size() > 1 || names.size() == 1);
}

// One folder alone is a class only if it is held out, or if the model has it. Loaders that insist on classes have also
// taught people to put images without any in a folder such as "unknown".
bool holds_classes(const Folder& folder, Part part, const ModelDescription* model) {
  if (folder.folders.size() != 1) return folder.folders.size() > 1;
  const std::string& name = folder.folders.begin()->first;
  if (part == Part::train)
    return model != nullptr && std::ranges::count(model->class_names, composed(name), composed) > 0;
  return !is_called(name, "@(images|unknown|unlabel?(l)ed)") && !part_named(name);
}

// A folder among the classes that has the others' names in it is a set of its own. Returns whether it is a mere copy.
bool is_a_nested_copy(const Folder& inner, const Folder& top, const Listing& listing) {
  const auto repeated =
      std::ranges::count_if(inner.folders, [&](const auto& one) { return top.folders.contains(one.first); });
  if (repeated < 2) return false;
  std::vector<Photo> photos;
  inner.add_all_to(photos, {});
  const bool is_copy = std::ranges::all_of(photos, [&](const Photo& photo) {
    const fs::path original = top.path / photo.file->lexically_relative(inner.path);
    return fs::exists(original) && have_same_bytes(original, *photo.file);
  });
  if (is_copy) return true;
  throw bad_input("{}: holds a second data set, {}; give --data that folder, or move it away", listing.path,
                  inner.path.string());
}

// colour/{cat,dog} beside grey/{cat,dog} may be two sets or two classes, and only the user knows.
void require_classes_not_sets(const Folder& top, const Listing& listing) {
  const Folder& first = top.folders.begin()->second;
  const auto is_like_a_set = [&](const auto& inner) {
    const auto shared =
        std::ranges::count_if(inner.second.folders, [&](const auto& one) { return first.folders.contains(one.first); });
    return inner.second.images.empty() && shared >= 2;
  };
  const auto has_a_split = [](const auto& inner) { return holds_splits(inner.second); };
  if (!std::ranges::all_of(top.folders, is_like_a_set) && !std::ranges::any_of(top.folders, has_a_split)) return;
  throw bad_input(
      "{}: seems to hold several data sets, such as {}; give --data one of them, or if these folders are the "
      "classes, give --classes {}",
      listing.path, first.path.string(), top.folders.size());
}

using SplitFolders = std::vector<std::pair<std::optional<Part>, const Folder*>>;

SplitFolders split_folders(const Folder& top, Listing& listing) {
  if (!holds_splits(top)) return {{std::nullopt, &top}};
  SplitFolders splits;
  for (const auto& [name, folder] : top.folders) {
    if (const std::optional<Part> part = part_named(name)) {
      splits.emplace_back(part, &folder);
    } else {
      listing.notes.push_back(fmt::format("passed over {}, named for no split", folder.path.string()));
    }
  }
  return splits;
}

// Each with the class and the split that its folders say. Adds the classes' folders to `of_classes`.
std::vector<Photo> photos_in(Listing& listing, const DataOptions& options, std::set<fs::path>& of_classes) {
  const Folder tree = tree_of(listing);
  std::vector<Photo> photos;
  std::map<std::optional<Part>, fs::path> labelled;
  for (const auto& [part, outer] : split_folders(unwrapped(tree), listing)) {
    const Folder& folder = unwrapped(*outer);
    const bool to_train_on = options.purpose == Purpose::training && part.value_or(Part::train) == Part::train;
    if (!holds_classes(folder, part.value_or(Part::train), options.model)) {
      outer->add_all_to(photos, {.part = part});
      continue;
    }
    if (const fs::path& other = labelled.try_emplace(part, outer->path).first->second;
        !listing.named && set_name(other) != set_name(outer->path)) {
      throw bad_input(
          "{}: holds several data sets, as {} and {} show; move one away, or give --data a quoted glob of the "
          "images that belong together",
          listing.path, other.string(), outer->path.string());
    }
    if (to_train_on && !options.classes && options.label_feature.empty()) require_classes_not_sets(folder, listing);
    for (const auto& [name, of_class] : folder.folders) {
      of_classes.insert(of_class.path);
      if (is_a_nested_copy(of_class, folder, listing)) {
        listing.notes.push_back(fmt::format("passed over {}, a copy of the folders beside it", of_class.path.string()));
      } else {
        of_class.add_all_to(photos, {.part = part, .label = name});
      }
    }
    for (const fs::path* image : folder.images) photos.push_back({image, part});
  }
  return photos;
}

// Those in a class's folder are about its images, and not their labels.
Paths tables_beside(const Listing& listing, const std::set<fs::path>& of_classes) {
  Paths tables;
  for (const auto& [file, format] : listing.others) {
    if ((format == &kCsvFormat || is_called(file, "*.txt")) && !is_submission(file) &&
        !of_classes.contains(file.parent_path()))
      tables.push_back(file);
  }
  return tables;
}

// A table may have 7 for the folder 00007.
void name_numbers_as_folders(std::vector<Photo>& photos, const std::set<fs::path>& of_classes) {
  std::set<std::string> names;
  std::map<double, std::string> by_number;
  for (const fs::path& folder : of_classes) {
    const std::string& name = *names.insert(folder.filename().string()).first;
    if (const std::optional<double> number = parse_number(name)) by_number[*number] = name;
  }
  for (Photo& photo : photos) {
    const std::optional<double> number = names.contains(photo.label) ? std::nullopt : parse_number(photo.label);
    if (number && by_number.contains(*number)) photo.label = by_number.at(*number);
  }
}

std::vector<Photo> labelled_photos(Listing& listing, const DataOptions& options, Data& data) {
  std::set<fs::path> of_classes;
  std::vector<Photo> photos = photos_in(listing, options, of_classes);
  const std::string table =
      label_from_tables(photos, tables_beside(listing, of_classes), options.label_feature, listing);
  if (table.empty() && !options.label_feature.empty())
    throw bad_input("--label-feature {}: {} has no table that names its images", options.label_feature, listing.path);
  const bool by_folders = !of_classes.empty() && options.label_feature.empty();
  if (by_folders) name_numbers_as_folders(photos, of_classes);
  data.label_field = !by_folders ? table : table.empty() ? "folder names" : "folder names and " + table;

  const auto trains = [](const Photo& photo) { return photo.part.value_or(Part::train) == Part::train; };
  const auto counts = [&](const Photo& photo) {
    return !photo.label.empty() && (options.purpose != Purpose::training || trains(photo));
  };
  if (std::ranges::none_of(photos, counts) && (data.label_field.empty() || std::ranges::any_of(photos, trains))) {
    const bool in_splits = std::ranges::any_of(photos, [](const Photo& photo) { return photo.part.has_value(); });
    throw bad_input(
        "{}: these images have no labels, or only one class{}; each class needs a folder, as in "
        "train/roses/1.jpg, or else a CSV file must give each image's name and label",
        listing.path, in_splits ? ", and their folders were taken for splits" : "");
  }
  const auto bare =
      std::ranges::find_if(photos, [&](const Photo& photo) { return trains(photo) && photo.label.empty(); });
  if (bare != photos.end())
    data.notes.push_back("images without a label are not trained on, such as " + bare->file->string());
  return photos;
}

// A folder of images for each class or a table of labels, with or without folders for the splits.
Data load_image_files(Listing& listing, const DataOptions& options, Labels& labels) {
  Data data{.format = "image folders", .location = listing.path};
  labels.numbered = false;
  std::vector<Photo> photos;
  if (options.purpose == Purpose::prediction) {
    for (const fs::path& file : listing.files) photos.push_back({&file});
  } else {
    photos = labelled_photos(listing, options, data);
  }

  std::vector<std::shared_ptr<ImageSet>> sets;
  for (Split Data::* split : kSplits) {
    const auto files = std::make_shared<ImageFiles>();
    for (const auto& [file, part, label] : photos) {
      if (split != (label.empty() ? &Data::unlabelled : split_for(part.value_or(Part::train)))) continue;
      files->add(*file, label.empty() ? kNoLabel : labels.key_for(label, file->native()));
    }
    if (files->size() > 0) data.*split = Split(sets.emplace_back(files));
  }
  choose_shape(data, sets, options);
  return data;
}

// Those that cannot be decoded too, so that they are refused and not passed over.
bool has_image_name(const fs::path& file) {
  return is_called(file,
                   "*.@(jpg|jpeg|jpe|jfif|png|apng|webp|gif|bmp|dib|tif|tiff|heic|heif|avif|p[bgpn]m|"
                   "jxl|jp2|j2k|tga|pcx|psd|exr|hdr|pfm|pam|qoi|dcm|dng|cr2|cr3|nef|arw)");
}

// A text may start with "BM" or "P5" too, but holds no zeros.
bool has_image_start(std::string_view start) {
  const bool could_be_text =
      (start.starts_with("BM") || start.starts_with('P')) && start.find('\0') == std::string::npos;
  return loader_for(start) != nullptr && !could_be_text;
}

}  // namespace

const Format kImageFormat{
    .name = "image", .has_name = has_image_name, .has_start = has_image_start, .load_images = load_image_files};

}  // namespace ringlet
