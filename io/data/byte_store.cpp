#include "io/data/byte_store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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

std::string InputFile::piece(int64_t offset, int64_t bytes) const {
  std::string text(bytes, '\0');
  text.resize(read_some(offset, text.data(), bytes));
  return text;
}

std::shared_ptr<const char> InputFile::mapped(int64_t bytes) const {
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fileno(file_.get()), 0);
  if (memory == MAP_FAILED) throw failure("{}: cannot map {} bytes: {}", name_, bytes, std::strerror(errno));
  return {static_cast<const char*>(memory), [memory, bytes](const char*) { munmap(memory, bytes); }};
}

void InputFile::append(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) < bytes.size() || std::fflush(file_.get()) != 0)
    throw failure("cannot unpack data in {}: {}; set TMPDIR to another folder", name_, std::strerror(errno));
}

bool have_same_bytes(const std::filesystem::path& one, const std::filesystem::path& other) {
  constexpr int64_t kBlock = 64 << 10;
  const InputFile first(one);
  const InputFile second(other);
  const int64_t size = first.size();
  for (int64_t offset = 0; offset < size; offset += kBlock) {
    if (first.piece(offset, kBlock) != second.piece(offset, kBlock)) return false;
  }
  return size == second.size();
}

ByteStore::ByteStore(const std::filesystem::path& path, int64_t offset, int64_t bytes) {
  if (bytes <= kMaxBytesInMemory) {
    memory_.resize(bytes);
    InputFile(path).read(offset, memory_.data(), bytes);
    return;
  }
  file_ = std::make_unique<InputFile>(path);
  offset_ = offset;
  in_file_ = bytes;
}

void ByteStore::append(std::string_view bytes) {
  constexpr int64_t kWrittenAtOnce = 256 << 10;
  if (std::ssize(memory_) + std::ssize(bytes) > (file_ ? kWrittenAtOnce : most_in_memory_)) write_out();
  if (!file_)
    memory_.reserve(most_in_memory_);  // Pages cost nothing until they are filled, and growing would copy them.
  memory_ += bytes;
}

void ByteStore::write_out() {
  const bool is_first = !file_;
  if (is_first) file_ = std::make_unique<InputFile>(InputFile::temporary());
  file_->append(memory_);
  in_file_ = size();
  memory_.clear();
  if (is_first) memory_.shrink_to_fit();
}

void ByteStore::read(int64_t offset, void* to, int64_t bytes) const {
  const int64_t from_file = std::clamp<int64_t>(in_file_ - offset, 0, bytes);
  if (from_file > 0 && mapped_) std::memcpy(to, mapped_.get() + offset_ + offset, from_file);
  if (from_file > 0 && !mapped_) file_->read(offset_ + offset, to, from_file);
  if (from_file < bytes)
    memory_.copy(static_cast<char*>(to) + from_file, bytes - from_file, offset + from_file - in_file_);
}

void ByteStore::prefetch(int64_t offset) const {
  if (offset >= in_file_) {
    __builtin_prefetch(&memory_[offset - in_file_]);
  } else if (mapped_) {
    __builtin_prefetch(mapped_.get() + offset_ + offset);
  }
}

void ByteStore::map() {
  if (in_file_ > 0) mapped_ = file_->mapped(offset_ + in_file_);
}

}  // namespace ringlet
