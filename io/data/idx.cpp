#include "io/data/idx.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>

#include "engine/errors.h"
#include "engine/tensor.h"
#include "io/foreign.h"

namespace ringlet {
namespace {

enum Type : uint8_t { kUnsignedByte = 0x08, kByte = 0x09, kShort = 0x0B, kInt = 0x0C };

// 0 for a type that is no integer.
int64_t integer_bytes(uint8_t type) {
  switch (type) {
    case kUnsignedByte:
    case kByte: return 1;
    case kShort: return 2;
    case kInt: return 4;
    default: return 0;
  }
}

int64_t big_endian(std::span<const uint8_t> bytes, bool is_signed) {
  int64_t value = is_signed && bytes[0] >= 0x80 ? -1 : 0;
  for (const uint8_t byte : bytes) value = value * 256 + byte;
  return value;
}

class IdxFile {
 public:
  explicit IdxFile(const std::filesystem::path& path)
      : name_(path.string()), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) throw error(std::strerror(errno));
    std::array<uint8_t, 4> magic{};
    const int64_t got = read(magic.data(), std::ssize(magic));
    if (got < std::ssize(magic) || magic[0] != 0 || magic[1] != 0 || magic[3] == 0) {
      std::string start(magic.begin(), magic.begin() + got);
      start.resize(kTellingBytes);
      start.resize(got + read(&start[got], kTellingBytes - got));
      throw error("not an IDX file" + what_it_is_instead(start));
    }
    type = magic[2];
    for (int dimension = 0; dimension < magic[3]; ++dimension) {
      std::array<uint8_t, 4> size{};
      if (read(size.data(), std::ssize(size)) < std::ssize(size)) throw error("cut short within its header");
      shape.push_back(big_endian(size, false));
    }
  }

  Error error(std::string_view problem) const { return bad_input("{}: {}", name_, problem); }

  int64_t element_bytes(int64_t bytes_each) const {
    const int64_t count = element_count(shape);
    if (count == 0) throw error(fmt::format("holds nothing: its shape is {}", to_string(shape)));
    if (count > kMaxIdxBytes / bytes_each)
      throw error(fmt::format("its shape {} is over the limit of {} GiB", to_string(shape), kMaxIdxBytes >> 30));
    return count * bytes_each;
  }

  void require_length(int64_t bytes, int64_t got) const {
    if (got < bytes) {
      throw error(fmt::format("cut short: its shape {} needs {} bytes, but it holds {}; copy or download it again",
                              to_string(shape), bytes, got));
    }
    if (got > bytes)
      throw error(fmt::format("longer than the {} bytes that its shape {} needs", bytes, to_string(shape)));
  }

  // Room is taken as the bytes arrive, so a header that promises too much costs nothing.
  ByteStore read_elements(int64_t bytes) {
    constexpr int64_t kStride = 256 << 10;
    ByteStore elements(bytes <= kMaxBytesInMemory ? bytes : 0);
    std::string part;
    int64_t total = 0;
    for (int64_t first = 0; first < bytes && total == first; first += kStride) {
      // Asking for one byte too many finds a file that is too long, and makes zlib go on to verify its checksum.
      part.resize(bytes - first <= kStride ? bytes - first + 1 : kStride);
      const int64_t got = read(part.data(), std::ssize(part));
      total += got;
      if (total <= bytes) elements.append(std::string_view(part).substr(0, got));
    }
    require_length(bytes, total);
    if (status_ == Z_BUF_ERROR) throw error("cut short: its gzip checksum is missing; copy or download it again");
    return elements;
  }

  bool compressed() const { return gzdirect(file_.get()) == 0; }
  int64_t position() const { return gztell(file_.get()); }

  uint8_t type = 0;
  Shape shape;

 private:
  int64_t read(void* to, int64_t bytes) {
    const auto got = static_cast<int64_t>(gzfread(to, 1, bytes, file_.get()));
    const char* problem = gzerror(file_.get(), &status_);  // Starts with the file's name.
    if (status_ != Z_OK && status_ != Z_BUF_ERROR) throw bad_input("{} (the file is damaged or unreadable)", problem);
    return got;
  }

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  int status_ = Z_OK;
};

}  // namespace

void IdxImages::read(int64_t image, std::span<uint8_t> pixels) const {
  const int64_t bytes = std::ssize(pixels);
  if (file) {
    file->read(header_bytes + image * bytes, pixels.data(), bytes);
  } else {
    unpacked.read(image * bytes, pixels.data(), bytes);
  }
}

int idx_dimensions(std::string_view start) {
  constexpr size_t kShortestHeader = 8;
  constexpr int kMostDimensions = 4;
  if (start.size() < kShortestHeader || start[0] != 0 || start[1] != 0) return 0;
  return start[2] >= kUnsignedByte && start[2] <= kInt && start[3] > 0 && start[3] <= kMostDimensions ? start[3] : 0;
}

IdxImages read_idx_images(const std::filesystem::path& path) {
  IdxFile file(path);
  const Shape& shape = file.shape;
  if (shape.size() == 1) throw file.error("holds labels, not images; are the image and label files swapped?");
  if (shape.size() != 3 && shape.size() != 4) {
    throw file.error(fmt::format("images are [N, H, W] or [N, H, W, C], not {}", to_string(shape)));
  }
  if (file.type != kUnsignedByte)
    throw file.error(fmt::format("pixels must be unsigned bytes (type 0x08), not type {:#04x}", file.type));

  const Images images{shape[0], shape[1], shape[2], shape.size() == 4 ? shape[3] : 1};
  if (std::max(images.h, images.w) > kMaxImageSide || images.c > kMaxImageChannels) {
    throw file.error(fmt::format("its shape {} is over the limit of {} pixels a side and {} channels", to_string(shape),
                                 kMaxImageSide, kMaxImageChannels));
  }

  const int64_t bytes = file.element_bytes(1);
  if (bytes <= kMaxBytesInMemory || file.compressed()) return {images, file.read_elements(bytes)};
  InputFile in_place(path);
  file.require_length(bytes, in_place.size() - file.position());
  return {images, ByteStore(), std::move(in_place), file.position()};
}

std::vector<int32_t> read_idx_labels(const std::filesystem::path& path) {
  IdxFile file(path);
  if (file.shape.size() >= 3) throw file.error("holds images, not labels; are the image and label files swapped?");
  if (file.shape.size() != 1) throw file.error(fmt::format("labels are [N], not {}", to_string(file.shape)));
  const int64_t width = integer_bytes(file.type);
  if (width == 0) throw file.error(fmt::format("labels must be integers, not type {:#04x}", file.type));

  const ByteStore elements = file.read_elements(file.element_bytes(width));
  std::vector<uint8_t> bytes(elements.size());
  elements.read(0, bytes.data(), elements.size());
  std::vector<int32_t> labels(file.shape[0]);
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    labels[i] = static_cast<int32_t>(big_endian(std::span(&bytes[i * width], width), file.type != kUnsignedByte));
  }
  return labels;
}

}  // namespace ringlet
