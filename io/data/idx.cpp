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

  // The memory is touched only as it is filled, so a header that promises too much costs nothing.
  std::unique_ptr<uint8_t[]> read_elements(int64_t bytes_each) {
    const int64_t bytes = element_count(shape) * bytes_each;
    if (bytes == 0) throw error(fmt::format("holds nothing: its shape is {}", to_string(shape)));
    if (bytes > kMaxIdxBytes)
      throw error(fmt::format("its shape {} is over the limit of {} GiB", to_string(shape), kMaxIdxBytes >> 30));

    // Asking for one byte too many finds a file that is too long, and makes zlib go on to verify its checksum.
    auto elements = std::make_unique_for_overwrite<uint8_t[]>(bytes + 1);
    const int64_t got = read(elements.get(), bytes + 1);
    if (got < bytes) {
      throw error(fmt::format("cut short: its shape {} needs {} bytes, but it holds {}; copy or download it again",
                              to_string(shape), bytes, got));
    }
    if (got > bytes)
      throw error(fmt::format("longer than the {} bytes that its shape {} needs", bytes, to_string(shape)));
    if (status_ == Z_BUF_ERROR) throw error("cut short: its gzip checksum is missing; copy or download it again");
    return elements;
  }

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
  return {images, file.read_elements(1)};
}

std::vector<int32_t> read_idx_labels(const std::filesystem::path& path) {
  IdxFile file(path);
  if (file.shape.size() >= 3) throw file.error("holds images, not labels; are the image and label files swapped?");
  if (file.shape.size() != 1) throw file.error(fmt::format("labels are [N], not {}", to_string(file.shape)));
  const int64_t width = file.type == kUnsignedByte || file.type == kByte ? 1
                        : file.type == kShort                            ? 2
                        : file.type == kInt                              ? 4
                                                                         : 0;
  if (width == 0) throw file.error(fmt::format("labels must be integers, not type {:#04x}", file.type));

  const std::unique_ptr<uint8_t[]> bytes = file.read_elements(width);
  std::vector<int32_t> labels(file.shape[0]);
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    labels[i] = static_cast<int32_t>(big_endian(std::span(&bytes[i * width], width), file.type != kUnsignedByte));
  }
  return labels;
}

}  // namespace ringlet
