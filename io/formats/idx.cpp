#include "io/formats/idx.h"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "engine/errors.h"
#include "io/foreign.h"

namespace ringlet {
namespace {

enum IdxType : uint8_t { kUnsignedByte = 0x08, kByte = 0x09, kShort = 0x0B, kInt = 0x0C };

class IdxFile {
 public:
  explicit IdxFile(const std::filesystem::path& path) : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) throw error(std::strerror(errno));
    std::array<char, 4> word{};
    const int64_t got = read(word.data(), std::ssize(word));
    if (got < std::ssize(word) || word[0] != 0 || word[1] != 0 || word[3] == 0) {
      std::string start(word.begin(), word.begin() + got);
      start.resize(kTellingBytes);
      start.resize(got + read(&start[got], kTellingBytes - got));
      throw error("not an IDX file" + what_it_is_instead(start));
    }
    type = word[2];
    shape.resize(static_cast<uint8_t>(word[3]));
    for (int64_t& size : shape) {
      if (read(word.data(), std::ssize(word)) < std::ssize(word)) throw error("cut short within its header");
      size = static_cast<int64_t>(Element{'u', 4, true}.number(word.data()));
    }
  }

  Error error(std::string_view problem) const { return bad_input("{}: {}", path_.string(), problem); }

  void read_into(Array& array) {
    if (gzdirect(file_.get()) != 0) return array.read_from(path_, gztell(file_.get()));
    array.read_from([&](char* to, int64_t bytes) { return read(to, bytes); });
    if (status_ == Z_BUF_ERROR) throw error("cut short: its gzip checksum is missing; copy or download it again");
  }

  uint8_t type = 0;
  Shape shape;

 private:
  int64_t read(char* to, int64_t bytes) {
    const auto got = static_cast<int64_t>(gzfread(to, 1, bytes, file_.get()));
    const char* problem = gzerror(file_.get(), &status_);  // Starts with the file's name.
    if (status_ != Z_OK && status_ != Z_BUF_ERROR) throw bad_input("{} (the file is damaged or unreadable)", problem);
    return got;
  }

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  int status_ = Z_OK;
};

}  // namespace

int idx_dimensions(std::string_view start) {
  constexpr size_t kShortestHeader = 8;
  constexpr int kMostDimensions = 4;
  if (start.size() < kShortestHeader || start[0] != 0 || start[1] != 0) return 0;
  return start[2] >= kUnsignedByte && start[2] <= kInt && start[3] > 0 && start[3] <= kMostDimensions ? start[3] : 0;
}

ImageArray read_idx_images(const std::filesystem::path& path) {
  IdxFile file(path);
  const Shape& shape = file.shape;
  if (shape.size() == 1) throw file.error("holds labels, not images; are the image and label files swapped?");
  if (shape.size() != 3 && shape.size() != 4) {
    throw file.error(fmt::format("images are [N, H, W] or [N, H, W, C], not {}", to_string(shape)));
  }
  if (file.type != kUnsignedByte)
    throw file.error(fmt::format("pixels must be unsigned bytes (type 0x08), not type {:#04x}", file.type));

  ImageArray images{{path.string(), shape}, {shape[0], shape[1], shape[2], shape.size() == 4 ? shape[3] : 1}};
  images.require_within_limits();
  file.read_into(images.array);
  return images;
}

std::vector<int32_t> read_idx_labels(const std::filesystem::path& path) {
  constexpr int64_t kQmnistColumns = 8;
  static const std::map<uint8_t, Element> kIntegers{
      {kUnsignedByte, {'u', 1}}, {kByte, {'i', 1}}, {kShort, {'i', 2, true}}, {kInt, {'i', 4, true}}};
  IdxFile file(path);
  if (file.shape.size() >= 3) throw file.error("holds images, not labels; are the image and label files swapped?");
  if (!kIntegers.contains(file.type))
    throw file.error(fmt::format("labels must be integers, not type {:#04x}", file.type));

  Array array{path.string(), file.shape, kIntegers.at(file.type)};
  file.read_into(array);
  return numbered_labels(array, file.type == kInt && file.shape.back() == kQmnistColumns);
}

}  // namespace ringlet
