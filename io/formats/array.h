// Numbers of one type, back to back: what IDX, NumPy and CIFAR files and the raw pixels of a TFRecord come down to.
#pragma once

#include <functional>

#include "engine/tensor.h"
#include "io/data/byte_store.h"
#include "io/data/classes.h"

namespace ringlet {

constexpr int64_t kMaxArrayBytes = int64_t{16} << 30;

struct Element {
  char kind = 'u';  // As in NumPy: unsigned, signed integer, float, bool, or the texts 'U' (UTF-32) and 'S' (bytes).
  int64_t bytes = 1;
  bool big_endian = false;

  bool is_byte() const { return kind == 'u' && bytes == 1; }
  bool is_text() const { return kind == 'U' || kind == 'S'; }
  double number(const char* stored) const;
  std::string text(const char* stored) const;  // Of a number too.
};

struct Array {
  std::string name;  // For messages.
  Shape shape;
  Element element;
  ByteStore bytes;

  int64_t needed_bytes() const;  // For its shape. Refuses an array that is empty or past the limit.
  void require_length(int64_t found) const;

  // Fills `bytes` from a stream, which `read(to, count)` takes from. It must end with the array.
  void read_from(const std::function<int64_t(char*, int64_t)>& read);
  // The same from a plain file. A large array is left where it is.
  void read_from(const std::filesystem::path& file, int64_t offset);

  std::vector<double> numbers(int64_t first, int64_t count) const;
  std::string text(int64_t index) const;
};

// Whole numbers as [N] or [N, 1], or one-hot rows. With `class_first`, any other row starts with its label.
std::vector<int32_t> numbered_labels(const Array& array, bool class_first = false);

}  // namespace ringlet
