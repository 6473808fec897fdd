#include "io/data/paths.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <map>
#include <optional>

#include "engine/errors.h"
#include "io/data/idx.h"
#include "io/data/idx_set.h"
#include "io/data/tfrecord.h"
#include "io/foreign.h"
#include "io/image/formats.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr int kLevels = 7;  // The path itself, and as far down as archive/set/train/class/images/photo.jpg.

bool is_called(const fs::path& file, const char* pattern) {
  return fnmatch(pattern, file.filename().c_str(), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

Paths expand(const std::string& path) {
  if (fs::exists(path)) return {path};
  glob_t matches{};
  glob(path.c_str(), GLOB_TILDE | GLOB_BRACE, nullptr, &matches);
  Paths paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  if (paths.empty()) throw bad_input("{}: no such file or folder", path);
  return paths;
}

// The deepest folder that has all these in it, or is the only one.
fs::path root_of(const Paths& paths) {
  if (paths.size() == 1 && fs::is_directory(paths.front())) return paths.front();
  fs::path root = paths.front().parent_path();
  for (const fs::path& path : paths) {
    while (std::ranges::mismatch(root, path).in1 != root.end()) root = root.parent_path();
  }
  return root;
}

bool is_hidden(const fs::path& path) {
  return is_called(path, "@(.*|__MACOSX|?eaDir)");  // The last two hold copies made by macOS and by Synology.
}

bool links_to_an_ancestor(const fs::path& folder) {
  if (!fs::is_symlink(folder)) return false;
  const fs::path target = fs::canonical(folder);
  const fs::path parent = fs::canonical(folder.parent_path());
  return std::ranges::mismatch(target, parent).in1 == target.end();
}

// A damaged file is still known by its name, so that it is reported and not passed over.
std::optional<Format> format_by_name(const fs::path& file) {
  if (has_image_name(file)) return Format::images;
  if (has_mnist_name(file)) return Format::idx;
  if (is_called(file, "*@(.tfrec|.?(tf)record?(s)|-+([0-9])-of-+([0-9]))?(.gz|.gzip|.z|.zz|.zlib)"))
    return Format::tfrecord;
  if (is_called(file, "*.[ct]sv?(.gz)")) return Format::csv;
  return std::nullopt;
}

std::optional<Format> format_by_content(const fs::path& file) {
  const std::string start = unpacked_start(file);
  if (starts_a_record(start)) return Format::tfrecord;
  if (idx_dimensions(start) > 0) return Format::idx;
  // A text may start with "BM" too, but holds no zeros.
  if (loader_for(start) != nullptr && (!start.starts_with("BM") || start.find('\0') != std::string::npos))
    return Format::images;
  return std::nullopt;
}

// Of a file that was named outright, which is more than a stray file: any text is taken for a table.
Format format_of_lone_file(const fs::path& file) {
  if (has_mnist_name(file)) return Format::idx;
  if (!fs::is_regular_file(file)) throw bad_input("{}: not a file or a folder", file.string());
  if (const std::optional<Format> format = format_by_content(file)) return *format;
  if (const std::optional<Format> format = format_by_name(file)) return *format;
  const std::string start = unpacked_start(file);
  const bool text = start.find('\0') == std::string::npos && what_it_is_instead(start).empty();
  if (text) return Format::csv;
  throw bad_input("{}: not a TFRecord, IDX, CSV or image file{}", file.string(), what_it_is_instead(start));
}

std::optional<Format> format_of(const fs::path& file) {
  if (const std::optional<Format> format = format_by_name(file)) return format;
  if (is_called(file, "*tfevents*")) return std::nullopt;  // Records, but of a run.
  try {
    return fs::is_regular_file(file) ? format_by_content(file) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // A stray file that may not be read.
  }
}

// Level by level, and no further than the first that has a set like MNIST.
std::map<Format, Paths> search(Paths level, bool for_table) {
  std::map<Format, Paths> found;
  for (int depth = 0; depth < kLevels; ++depth) {
    Paths below;
    for (const fs::path& entry : level) {
      std::error_code unreachable;
      if (!fs::is_directory(entry, unreachable)) {
        if (const std::optional<Format> format = format_of(entry)) found[*format].push_back(entry);
      } else if (depth == 0 || !links_to_an_ancestor(entry)) {
        for (const fs::path& inner : fs::directory_iterator(entry, fs::directory_options::skip_permission_denied)) {
          if (!is_hidden(inner)) below.push_back(inner);
        }
      }
    }
    if (!for_table && found.contains(Format::idx) && std::ranges::any_of(found[Format::idx], has_mnist_name)) break;
    level = std::move(below);
  }
  return found;
}

Format choose_format(const std::map<Format, Paths>& found, bool for_table) {
  if (found.size() == 1) return found.begin()->first;
  if (for_table && found.contains(Format::csv)) return Format::csv;
  if (found.contains(Format::idx) && std::ranges::any_of(found.at(Format::idx), has_mnist_name)) return Format::idx;
  std::map<uintmax_t, Format> by_bytes;
  for (const auto& [format, files] : found) {
    uintmax_t bytes = 0;
    for (const fs::path& file : files) bytes += fs::is_regular_file(file) ? fs::file_size(file) : 0;
    by_bytes[bytes] = format;
  }
  return by_bytes.rbegin()->second;
}

}  // namespace

Listing list_data(const std::string& path, bool for_table) {
  const Paths matches = expand(path);
  Listing listing{.path = path,
                  .root = root_of(matches),
                  .named = std::ranges::none_of(matches, [](const fs::path& one) { return fs::is_directory(one); })};
  if (listing.named && matches.size() == 1) {
    listing.format = format_of_lone_file(matches.front());
    listing.files = matches;
    return listing;
  }

  std::map<Format, Paths> found = search(matches, for_table);
  if (found.empty()) {
    throw bad_input(
        "{}: no data found; expected TFRecord files, CSV files, a folder of images for each class, or IDX files "
        "such as train-images-idx3-ubyte and train-labels-idx1-ubyte",
        path);
  }
  listing.format = choose_format(found, for_table);
  for (auto& [format, files] : found) {
    std::ranges::sort(files);
    if (format == listing.format) continue;
    listing.notes.push_back(fmt::format("passed over {} {} file{} {}; to use {}, give --data a file or a glob",
                                        files.size(), name_of(format), files.size() == 1 ? "," : "s, such as",
                                        files.front().string(), files.size() == 1 ? "it" : "them"));
  }
  listing.files = std::move(found[listing.format]);
  return listing;
}

bool has_image_name(const fs::path& file) {
  return is_called(file, "*.@(jpg|jpeg|jfif|png|webp|gif|bmp|tif|tiff|heic|heif|avif)");
}

const char* name_of(Format format) {
  switch (format) {
    case Format::idx: return "IDX";
    case Format::tfrecord: return "TFRecord";
    case Format::csv: return "CSV";
    default: return "image";
  }
}

std::string unpacked_start(const fs::path& file) {
  std::string start = InputFile(file).start(kTellingBytes);
  if (starts_a_record(start) || !looks_compressed(start)) return start;
  std::string unpacked(kTellingBytes, '\0');
  unpacked.resize(Unpacker(file, true).read(unpacked.data(), kTellingBytes));
  return unpacked.empty() ? start : unpacked;
}

}  // namespace ringlet
