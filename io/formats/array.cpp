#include "io/formats/array.h"

#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/errors.h"
#include "io/half.h"

namespace ringlet {
namespace {

uint64_t bits_at(const char* stored, int64_t bytes, bool big_endian) {
  uint64_t bits = 0;
  for (int64_t i = 0; i < bytes; ++i) bits = bits << 8 | static_cast<uint8_t>(stored[big_endian ? i : bytes - 1 - i]);
  return bits;
}

}  // namespace

double Element::number(const char* stored) const {
  const uint64_t bits = bits_at(stored, bytes, big_endian);
  const int64_t unused = 64 - 8 * bytes;
  if (kind == 'i') return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
  if (kind != 'f') return static_cast<double>(bits);
  if (bytes == sizeof(double)) return std::bit_cast<double>(bits);
  return bytes == sizeof(float) ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : from_half(bits);
}

std::string Element::text(const char* stored) const {
  if (!is_text()) return fmt::format("{}", number(stored));
  if (kind == 'S') return {stored, strnlen(stored, bytes)};
  std::string text;
  for (int64_t at = 0; at < bytes; at += sizeof(char32_t)) {
    const auto letter = static_cast<int32_t>(bits_at(stored + at, sizeof(char32_t), big_endian));
    if (letter == 0) break;
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(letter, encoded.data()));
  }
  return text;
}

int64_t Array::needed_bytes() const {
  auto needed = static_cast<double>(element.bytes);
  for (const int64_t size : shape) needed *= static_cast<double>(size);
  if (!(needed > 0)) throw bad_input("{}: holds nothing: its shape is {}", name, to_string(shape));
  if (needed > kMaxArrayBytes)
    throw bad_input("{}: its shape {} is over the limit of {} GiB", name, to_string(shape), kMaxArrayBytes >> 30);
  return static_cast<int64_t>(needed);
}

void Array::require_length(int64_t found) const {
  const int64_t needed = needed_bytes();
  if (found < needed) {
    throw bad_input("{}: cut short: its shape {} needs {} bytes, but it holds {}; copy or download it again", name,
                    to_string(shape), needed, found);
  }
  if (found > needed)
    throw bad_input("{}: longer than the {} bytes that its shape {} needs", name, needed, to_string(shape));
}

// Room is taken as the bytes arrive, so a header that promises too much costs nothing.
void Array::read_from(const std::function<int64_t(char*, int64_t)>& read) {
  constexpr int64_t kStride = 256 << 10;
  const int64_t needed = needed_bytes();
  bytes = ByteStore(needed <= kMaxBytesInMemory ? needed : 0);
  std::string part;
  int64_t total = 0;
  for (int64_t first = 0; first < needed && total == first; first += kStride) {
    // Asking for one byte too many finds a stream that is too long, and makes its reader go on to verify the checksum.
    part.resize(needed - first <= kStride ? needed - first + 1 : kStride);
    const int64_t got = read(part.data(), std::ssize(part));
    total += got;
    if (total <= needed) bytes.append(std::string_view(part).substr(0, got));
  }
  require_length(total);
}

void Array::read_from(const std::filesystem::path& file, int64_t offset) {
  require_length(InputFile(file).size() - offset);
  bytes = ByteStore(file, offset, needed_bytes());
}

std::vector<double> Array::numbers(int64_t first, int64_t count) const {
  if (element.is_text()) throw bad_input("{}: holds text, not numbers", name);
  std::string stored(count * element.bytes, '\0');
  bytes.read(first * element.bytes, stored.data(), std::ssize(stored));
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = element.number(&stored[i * element.bytes]);
  return values;
}

std::string Array::text(int64_t index) const {
  std::string stored(element.bytes, '\0');
  bytes.read(index * element.bytes, stored.data(), element.bytes);
  return element.text(stored.data());
}

std::vector<int32_t> numbered_labels(const Array& array, bool class_first) {
  const auto wrong_shape = [&] {
    return bad_input("{}: labels are [N], [N, 1] or one-hot, and these are {}", array.name, to_string(array.shape));
  };
  if (array.shape.empty() || array.shape.size() > 2) throw wrong_shape();
  const int64_t width = array.shape.size() == 2 ? array.shape[1] : 1;
  std::vector<int32_t> first_values;
  std::vector<int32_t> hot_places;
  for (int64_t row = 0; row < array.shape[0]; ++row) {
    const std::vector<double> values = array.numbers(row * width, width);
    const auto hot = std::ranges::find(values, 1);
    if (width > 1 && hot != values.end() && std::ranges::count(values, 0) == width - 1) {
      hot_places.push_back(static_cast<int32_t>(hot - values.begin()));
    } else if (width > 1 && !class_first) {
      throw wrong_shape();
    }
    if (values[0] != std::floor(values[0]) || std::abs(values[0]) > INT32_MAX)
      throw bad_input("{}: row {}: label {} is not the number of a class", array.name, row, values[0]);
    first_values.push_back(static_cast<int32_t>(values[0]));
  }
  return hot_places.size() == first_values.size() ? hot_places : first_values;
}

}  // namespace ringlet
