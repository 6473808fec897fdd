#include "io/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "engine/errors.h"

namespace ringlet {

OutputFile::OutputFile(const std::filesystem::path& path, Mode mode)
    : path_(path), file_(std::fopen(path.c_str(), mode == Mode::append ? "abe" : "wbe"), std::fclose) {
  if (!file_) fail();
}

void OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() || std::fflush(file_.get()) != 0) fail();
}

void OutputFile::seek(int64_t position) {
  if (fseeko(file_.get(), position, SEEK_SET) != 0) fail();
}

void OutputFile::sync() {
  if (fsync(fileno(file_.get())) != 0) fail();
}

void OutputFile::fail() const { throw failure("cannot write {}: {}", path_.string(), std::strerror(errno)); }

void require_replaceable(const std::filesystem::path& path, std::string_view flag, std::string_view kind,
                         const std::function<bool()>& is_ours) {
  std::error_code unreadable;  // Comes up again, with its message, when the file is written.
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, unreadable))) return;
  try {
    if (std::filesystem::is_regular_file(path) && (std::filesystem::is_empty(path) || is_ours())) return;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what cannot be read as ours is not ours.
  }
  throw bad_input("{}: {} is not {} that Ringlet wrote, so it is not replaced; move it, or name another path", flag,
                  path.string(), kind);
}

AtomicFile::~AtomicFile() { std::remove(path().c_str()); }

void AtomicFile::commit() {
  sync();
  std::filesystem::rename(path(), target_);
  sync_folder(std::filesystem::absolute(target_).parent_path());  // Before any older file is deleted.
}

void sync_folder(const std::filesystem::path& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace ringlet
