// list_data: from what a user gives as --data to a list of files in one format.
#include <fmt/ranges.h>
#include <glob.h>

#include <algorithm>

#include "engine/errors.h"
#include "io/data/unpacker.h"
#include "io/foreign.h"
#include "io/formats/format.h"
#include "io/formats/tfrecord.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;
using Found = std::map<const Format*, Paths>;  // Under null are the files of no format.

Paths expand(const std::string& path) {
  if (fs::exists(path)) return {path};
  glob_t matches{};
  glob(path.c_str(), GLOB_TILDE | GLOB_BRACE, nullptr, &matches);
  Paths paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  if (paths.empty()) throw bad_input("{}: no such file or folder", path);
  return paths;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// The deepest folder that has all these in it, or is the only one.
fs::path root_of(const Paths& paths) {
  if (paths.size() == 1 && fs::is_directory(paths.front())) return paths.front();
  fs::path root = paths.front().parent_path();
  for (const fs::path& path : paths) {
    while (!lies_in(path, root)) root = root.parent_path();
  }
  return root;
}

// Those that macOS, Windows, Synology and Linux keep for themselves.
bool is_hidden(const fs::path& path) {
  return is_called(path, "@(.*|__MACOSX|Thumbs.db|desktop.ini|?eaDir|lost+found)");
}

// Whether a link leads back to a folder on the way to it.
bool makes_a_loop(const fs::path& folder) {
  if (!fs::is_symlink(folder)) return false;
  const fs::path target = fs::canonical(folder);
  for (fs::path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (lies_in(fs::canonical(above), target)) return true;
  }
  return false;
}

// The name comes first, so that a damaged file is reported and not passed over.
const Format* format_of(const fs::path& file) {
  for (const Format* format : kFormats) {
    if (format->has_name(file)) return format;
  }
  std::error_code unreachable;
  if (!fs::is_regular_file(file, unreachable) || is_called(file, "*tfevents*"))
    return nullptr;  // Those are a run's records.
  try {
    const std::string start = unpacked_start(file);
    for (const Format* format : kFormats) {
      if (format->has_start != nullptr && format->has_start(start)) return format;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a stray file that may not be read.
  }
  return nullptr;
}

std::string format_names() {
  std::vector<std::string_view> names;
  for (const Format* format : kFormats) {
    if (format != &kParquetFormat) names.emplace_back(format->name);
  }
  return fmt::format("{} or {}", fmt::join(std::span(names).first(names.size() - 1), ", "), names.back());
}

// Of a file that was named outright, which is more than a stray file: any text is taken for a table.
const Format* format_of_lone_file(const fs::path& file) {
  if (!fs::is_regular_file(file)) throw bad_input("{}: not a file or a folder", file.string());
  if (const Format* format = format_of(file)) return format;
  if (is_called(file, "*.@(zip|tar|tgz|7z|tar.*)")) throw bad_input("{}: it is an archive; unpack it", file.string());
  if (is_called(file, "*.@(xls?|xls|ods)")) throw bad_input("{}: it is a workbook; save it as CSV", file.string());
  const std::string start = unpacked_start(file);
  if (start.find('\0') == std::string::npos && what_it_is_instead(start).empty()) return &kCsvFormat;
  throw bad_input("{}: not an {} file{}", file.string(), format_names(), what_it_is_instead(start));
}

bool has_a_set_like_mnist(const Found& found) {
  const auto files = found.find(&kIdxFormat);
  return files != found.end() && std::ranges::any_of(files->second, kIdxFormat.has_name);
}

// Level by level, and no further than the first that has a set like MNIST.
Found search(Paths level, bool for_table) {
  Found found;
  for (bool is_top = true; !level.empty() && (for_table || !has_a_set_like_mnist(found)); is_top = false) {
    Paths below;
    for (const fs::path& entry : level) {
      std::error_code problem;
      if (!fs::is_directory(entry, problem)) {
        found[format_of(entry)].push_back(entry);
      } else if (is_top || !makes_a_loop(entry)) {
        for (const fs::path& inner : fs::directory_iterator(entry, problem)) {
          if (!is_hidden(inner)) below.push_back(inner);
        }
        if (problem) throw bad_input("{}: {}", entry.string(), problem.message());
      }
    }
    level = std::move(below);
  }
  return found;
}

// Null if there is no data.
const Format* choose_format(const Found& found, bool for_table) {
  if (for_table && found.contains(&kCsvFormat)) return &kCsvFormat;
  if (has_a_set_like_mnist(found)) return &kIdxFormat;
  std::map<uintmax_t, const Format*> by_bytes;
  for (const Format* format : kFormats) {
    if (!found.contains(format)) continue;
    if (found.size() - found.count(nullptr) == 1) return format;
    uintmax_t bytes = 0;
    for (const fs::path& file : found.at(format)) bytes += fs::is_regular_file(file) ? fs::file_size(file) : 0;
    by_bytes[bytes] = format;
  }
  return by_bytes.empty() ? nullptr : by_bytes.rbegin()->second;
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

  Found found = search(matches, for_table);
  listing.format = choose_format(found, for_table);
  if (listing.format == nullptr) {
    throw bad_input("{}: no data found; expected {} files{}", path, format_names(),
                    found.empty() ? "" : ", but it has only such as " + found.at(nullptr).front().string());
  }
  listing.files = std::move(found.extract(listing.format).mapped());
  std::ranges::sort(listing.files);
  for (const auto& [format, files] : found) {
    for (const fs::path& file : files) listing.others.emplace(file, format);
  }
  return listing;
}

std::string unpacked_start(const fs::path& file) {
  std::string start = InputFile(file).start(kTellingBytes);
  if (starts_a_record(start) || !looks_compressed(start)) return start;
  std::string unpacked(kTellingBytes, '\0');
  unpacked.resize(Unpacker(file, true).read(unpacked.data(), kTellingBytes));
  return unpacked.empty() ? start : unpacked;
}

}  // namespace ringlet
