#include "io/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "engine/errors.h"

namespace ringlet {

OutputFile::OutputFile(const std::filesystem::path& path)
    : path_(path), file_(std::fopen(path.c_str(), "wb"), std::fclose) {
  if (!file_) fail();
}

void OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() || std::fflush(file_.get()) != 0) fail();
}

void OutputFile::sync() {
  if (fsync(fileno(file_.get())) != 0) fail();
}

void OutputFile::fail() const { throw failure("cannot write {}: {}", path_.string(), std::strerror(errno)); }

AtomicFile::~AtomicFile() { std::remove(partial_.c_str()); }

void AtomicFile::commit() {
  file_.sync();
  std::filesystem::rename(partial_, path_);
}

}  // namespace ringlet
