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

AtomicFile::~AtomicFile() { std::remove(partial_.c_str()); }

void AtomicFile::commit() {
  file_.sync();
  std::filesystem::rename(partial_, path_);
  sync_folder(std::filesystem::absolute(path_).parent_path());  // Before any older file is deleted.
}

void sync_folder(const std::filesystem::path& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace ringlet
