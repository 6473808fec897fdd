#include "io/data/image_folders.h"

#include <algorithm>
#include <set>

#include "engine/errors.h"
#include "io/data/byte_store.h"
#include "io/data/image_set.h"
#include "io/data/splits.h"
#include "io/image/formats.h"
#include "io/table/cells.h"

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
  Image image(int64_t row) const override { return decode_image(stored_bytes(row), files_[row]); }

  std::string stored_bytes(int64_t row) const override { return read_photo(files_[row]); }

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

  void add_all_to(ImageFiles& files, int32_t label) const {
    for (const fs::path* image : images) files.add(*image, label);
    for (const auto& inner : folders) inner.second.add_all_to(files, label);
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

// "train" can be a class too, but it then has no folders of its own, and other classes beside it.
bool holds_splits(const Folder& top) {
  const auto is_split = [](const auto& inner) { return part_named(inner.first).has_value(); };
  const auto is_split_of_classes = [&](const auto& inner) { return is_split(inner) && !inner.second.folders.empty(); };
  return std::ranges::any_of(top.folders, is_split_of_classes) ||
         (!top.folders.empty() && std::ranges::all_of(top.folders, is_split));
}

// Loaders that insist on classes have taught people to put unlabelled images in one folder of such a name.
bool holds_classes(const Folder& folder) {
  static const std::set<std::string> kNoClass{"images", "test", "test_images", "unknown", "unlabeled", "unlabelled"};
  return folder.folders.size() > 1 ||
         (folder.folders.size() == 1 && !kNoClass.contains(lower_case(folder.folders.begin()->first)));
}

std::vector<std::pair<Part, const Folder*>> split_folders(const Folder& top, std::vector<std::string>& notes) {
  if (!holds_splits(top)) return {{Part::train, &top}};
  std::vector<std::pair<Part, const Folder*>> splits;
  for (const auto& [name, folder] : top.folders) {
    if (const std::optional<Part> part = part_named(name)) {
      splits.emplace_back(*part, &unwrapped(folder));
    } else {
      notes.push_back(fmt::format("passed over {}, which is not named for a split", folder.path.string()));
    }
  }
  return splits;
}

Error no_classes(const std::string& path) {
  return bad_input("{}: these images have no labels; each class needs a folder, as in train/roses/1.jpg", path);
}

}  // namespace

std::string read_photo(const std::string& path) {
  const InputFile file(path);
  const int64_t bytes = file.size();
  if (bytes > kMaxPhotoBytes)
    throw bad_input("{}: its {} bytes are over the limit of {} MiB", path, bytes, kMaxPhotoBytes >> 20);
  return file.start(bytes);
}

Data load_image_folders(const Listing& listing, const DataOptions& options, Labels& labels) {
  Data data{.format = "image folders", .location = listing.path, .label_field = "folder names"};
  labels.numbered = false;
  const auto unlabelled = std::make_shared<ImageFiles>();
  std::map<Part, std::shared_ptr<ImageFiles>> labelled;

  if (options.purpose == Purpose::prediction) {
    for (const fs::path& file : listing.files) unlabelled->add(file, kNoLabel);
  } else {
    const Folder tree = tree_of(listing);
    for (const auto& [part, folder] : split_folders(unwrapped(tree), data.notes)) {
      if (!holds_classes(*folder)) {
        if (part == Part::train && options.purpose == Purpose::training) throw no_classes(listing.path);
        folder->add_all_to(*unlabelled, kNoLabel);
        continue;
      }
      ImageFiles& files = *labelled.try_emplace(part, std::make_shared<ImageFiles>()).first->second;
      for (const auto& [name, of_class] : folder->folders) of_class.add_all_to(files, labels.key_for(name));
      if (!folder->images.empty()) {
        data.notes.push_back(fmt::format("passed over the images that are in no class's folder, such as {}",
                                         folder->images.front()->string()));
      }
    }
    if (labelled.empty()) throw no_classes(listing.path);
  }

  std::vector<std::shared_ptr<ImageSet>> sets;
  for (const auto& [part, files] : labelled) split_of(data, part) = Split(sets.emplace_back(files));
  if (unlabelled->size() > 0) data.unlabelled = Split(sets.emplace_back(unlabelled));
  choose_shape(data, sets, options);
  return data;
}

}  // namespace ringlet
