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
  std::string piece(int64_t offset, int64_t bytes) const;            // Up to so many.
  std::string start(int64_t bytes) const { return piece(0, bytes); }
  std::shared_ptr<const char> mapped(int64_t bytes) const;  // Its start, as memory.
  void append(std::string_view bytes);                      // To a temporary file.

 private:
  InputFile(std::string name, std::FILE* file) : name_(std::move(name)), file_(file, std::fclose) {}

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

bool have_same_bytes(const std::filesystem::path& one, const std::filesystem::path& other);

// Samples that are held in memory while they are few, and otherwise in a file.
class ByteStore {
 public:
  // For what has to be unpacked or parsed, and is appended. Its file is a temporary one.
  ByteStore() = default;
  explicit ByteStore(int64_t most_in_memory) : most_in_memory_(most_in_memory) {}
  // For a part of a file, as it is.
  ByteStore(const std::filesystem::path& path, int64_t offset, int64_t bytes);

  int64_t size() const { return in_file_ + std::ssize(memory_); }
  bool in_memory() const { return file_ == nullptr || mapped_ != nullptr; }
  void append(std::string_view bytes);
  void read(int64_t offset, void* to, int64_t bytes) const;
  void prefetch(int64_t offset) const;  // Asks the CPU for the cache line, if it is in memory.

  // After the last append, for samples so small that a system call each would cost more than they do: maps the file,
  // whose pages the system then keeps while it has room.
  void map();

 private:
  void write_out();

  int64_t most_in_memory_ = kMaxBytesInMemory;
  std::unique_ptr<InputFile> file_;
  std::shared_ptr<const char> mapped_;
  int64_t offset_ = 0;   // In the file,
  int64_t in_file_ = 0;  // of the first so many bytes.
  std::string memory_;   // The rest.
};

}  // namespace ringlet
