#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

namespace ringlet {

// Keeps other jobs out of a folder. The system lifts the lock when the process ends, however it ends.
class FolderLock {
 public:
  // `flag` is the one that named the folder.
  FolderLock(const std::filesystem::path& folder, const char* file_name, const char* flag);

  // Whether a job made this lock and none holds it now. False where that cannot be told.
  static bool is_abandoned(const std::filesystem::path& file);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace ringlet
