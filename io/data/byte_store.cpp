#include "io/data/byte_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "engine/errors.h"

namespace ringlet {

InputFile::InputFile(const std::filesystem::path& path) : InputFile(path.string(), std::fopen(path.c_str(), "rbe")) {
  if (!file_) throw bad_input("{}: {}", name_, std::strerror(errno));
}

InputFile InputFile::temporary() {
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  std::string name = folder / "ringlet-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0)
    throw failure("cannot unpack data in {}: {}; set TMPDIR to another folder", folder.string(), std::strerror(errno));
  unlink(name.c_str());
  return {folder.string(), fdopen(descriptor, "w+b")};
}

int64_t InputFile::size() const {
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0) throw failure("{}: {}", name_, std::strerror(errno));
  return status.st_size;
}

int64_t InputFile::read_some(int64_t offset, void* to, int64_t bytes) const {
  int64_t done = 0;
  while (done < bytes) {
    const ssize_t got = pread(fileno(file_.get()), static_cast<char*>(to) + done, bytes - done, offset + done);
    if (got == 0) break;
    if (got > 0) done += got;
    if (got < 0 && errno != EINTR) throw bad_input("{}: {}", name_, std::strerror(errno));
  }
  return done;
}

void InputFile::read(int64_t offset, void* to, int64_t bytes) const {
  if (read_some(offset, to, bytes) < bytes) throw failure("{}: it has become shorter since the job began", name_);
}

std::string InputFile::start(int64_t bytes) const {
  std::string text(bytes, '\0');
  text.resize(read_some(0, text.data(), bytes));
  return text;
}

void InputFile::append(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) < bytes.size() || std::fflush(file_.get()) != 0)
    throw failure("cannot unpack data in {}: {}; set TMPDIR to another folder", name_, std::strerror(errno));
}

void ByteStore::append(std::string_view bytes) {
  size_ += std::ssize(bytes);
  if (size_ <= most_in_memory_) {
    memory_.reserve(most_in_memory_);  // Pages cost nothing until they are filled, and growing would copy them.
    memory_ += bytes;
    return;
  }
  if (!file_) {
    file_ = std::make_unique<InputFile>(InputFile::temporary());
    file_->append(memory_);
    std::string().swap(memory_);
  }
  file_->append(bytes);
}

void ByteStore::read(int64_t offset, void* to, int64_t bytes) const {
  if (file_) {
    file_->read(offset, to, bytes);
  } else {
    memory_.copy(static_cast<char*>(to), bytes, offset);
  }
}

}  // namespace ringlet
