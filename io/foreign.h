#pragma once

#include <string>
#include <string_view>

namespace ringlet {

constexpr int kTellingBytes = 32;  // So much of a file's start is enough to tell what kind it is.

// For a file that is not what its name says: the end of an error message, naming the usual mishap that its first
// bytes point to. Empty if they point to none.
inline std::string what_it_is_instead(std::string_view start) {
  if (start.empty()) return ": it is empty";
  const size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first != std::string_view::npos && start[first] == '<')
    return ": it is a web page (HTML), probably from a failed download";
  if (start.starts_with("version https://git-lfs")) return ": it is a Git LFS pointer; run `git lfs pull`";
  if (start.starts_with("PK\3\4")) return ": it is a zip archive, such as torch.save writes";
  if (start.starts_with("\x1F\x8B")) return ": it is gzipped once too often";
  return "";
}

}  // namespace ringlet
