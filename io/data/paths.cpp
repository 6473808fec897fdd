#include "io/data/paths.h"

#include <glob.h>

#include <algorithm>

#include "engine/errors.h"

namespace ringlet {
namespace {

namespace fs = std::filesystem;

constexpr int kLevels = 4;  // The path itself, what is in it, and two levels of subfolders.

std::vector<fs::path> expand(const std::string& path) {
  if (fs::exists(path)) return {path};
  glob_t matches{};
  glob(path.c_str(), GLOB_TILDE, nullptr, &matches);
  std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  globfree(&matches);
  if (paths.empty()) throw bad_input("{}: no such file or folder", path);
  return paths;
}

}  // namespace

std::vector<fs::path> files_under(const std::string& path, const std::function<bool(const fs::path&)>& wanted) {
  std::vector<fs::path> found;
  std::vector<fs::path> level = expand(path);
  for (int depth = 0; depth < kLevels && found.empty(); ++depth) {
    std::vector<fs::path> below;
    for (const fs::path& entry : level) {
      if (!fs::is_directory(entry)) {
        if (wanted(entry)) found.push_back(entry);
        continue;
      }
      for (const fs::path& inner : fs::directory_iterator(entry, fs::directory_options::skip_permission_denied)) {
        if (!inner.filename().string().starts_with('.')) below.push_back(inner);
      }
    }
    level = std::move(below);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace ringlet
