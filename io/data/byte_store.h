// Bytes that are read by their offset, by any number of threads at once.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace ringlet {

constexpr int64_t kMaxBytesInMemory = int64_t{64} << 20;  // Of one split's pixels. MNIST's have 45 MiB.

// A file whose every failure is an error that names it.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  static InputFile temporary();  // Empty and without a name, in TMPDIR. It is gone when the program ends.

  int64_t size() const;
  int64_t read_some(int64_t offset, void* to, int64_t bytes) const;  // Fewer only at the end of the file.
  void read(int64_t offset, void* to, int64_t bytes) const;          // All of them, or an error.
  std::string start(int64_t bytes) const;                            // Up to so many.
  void append(std::string_view bytes);                               // To a temporary file.

 private:
  InputFile(std::string name, std::FILE* file) : name_(std::move(name)), file_(file, std::fclose) {}

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

// What had to be unpacked or parsed: held in memory while it is small, and then in a temporary file.
class ByteStore {
 public:
  explicit ByteStore(int64_t most_in_memory = kMaxBytesInMemory) : most_in_memory_(most_in_memory) {}

  int64_t size() const { return size_; }
  bool in_memory() const { return file_ == nullptr; }
  void append(std::string_view bytes);
  void read(int64_t offset, void* to, int64_t bytes) const;

 private:
  int64_t most_in_memory_;
  int64_t size_ = 0;
  std::string memory_;
  std::unique_ptr<InputFile> file_;
};

}  // namespace ringlet
