#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

namespace ringlet {

// A file being written, whose every failure is an error that names it.
class OutputFile {
 public:
  enum class Mode { replace, append };
  explicit OutputFile(const std::filesystem::path& path, Mode mode = Mode::replace);

  const std::filesystem::path& path() const { return path_; }
  void write(std::string_view bytes);  // Readers see them at once.
  void seek(int64_t position);
  void sync();  // Waits until they are on the disk.

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

// Ringlet replaces only files that it wrote. This refuses whatever else is at a path, unless that is an empty file.
// `is_ours` tells by a file's content, and may throw for no. `flag` is what named the path.
void require_replaceable(const std::filesystem::path& path, std::string_view flag, std::string_view kind,
                         const std::function<bool()>& is_ours);

constexpr const char* kPartialSuffix = ".ringlet.partial";

// A file that appears whole or not at all: it is written under another name until commit().
class AtomicFile : public OutputFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path) : OutputFile(path.string() + kPartialSuffix), target_(path) {}
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void commit();

 private:
  std::filesystem::path target_;
};

// Waits until a folder's names are on the disk, where the file system can tell.
void sync_folder(const std::filesystem::path& path);

}  // namespace ringlet
