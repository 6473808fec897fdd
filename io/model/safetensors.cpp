#include "io/model/safetensors.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "engine/errors.h"
#include "io/checksum.h"
#include "io/foreign.h"
#include "io/half.h"

namespace ringlet {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr uint64_t kMaxSize = uint64_t{1} << 50;   // Far past any file, and far below an overflow.

constexpr const char* kChecksumKey = "crc32c";
constexpr std::string_view kBlankDigits = "00000000";

std::string digits_of(uint32_t checksum) { return fmt::format("{:08x}", checksum); }

// Where in a header the checksum's digits are.
size_t find_digits(const std::string& header, std::string_view digits) {
  const std::string key = fmt::format(R"("{}":")", kChecksumKey);
  const size_t entry = header.find(key + std::string(digits));
  return entry == std::string::npos ? entry : entry + key.size();
}

Shape sizes_in(const nlohmann::json& list) {
  Shape sizes;
  for (const nlohmann::json& size : list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > kMaxSize)
      throw bad_input("a size or an offset is not a whole number in range");
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

// In bytes; 0 for a type that is no float.
int64_t float_width(const std::string& type) {
  return type == "F64" ? 8 : type == "F32" ? 4 : type == "F16" || type == "BF16" ? 2 : 0;
}

template <class Stored, class Convert>
std::vector<float> read_as(std::istream& file, int64_t count, Convert convert) {
  std::vector<Stored> stored(count);
  file.read(reinterpret_cast<char*>(stored.data()), count * std::streamsize{sizeof(Stored)});
  std::vector<float> values(count);
  std::ranges::transform(stored, values.begin(), convert);
  return values;
}

}  // namespace

SafetensorsReader::SafetensorsReader(const std::filesystem::path& path)
    : name_(path.string()), file_(path, std::ios::binary) {
  if (!file_) throw bad_input("{}: {}", name_, std::strerror(errno));
  if (!std::filesystem::is_regular_file(path)) throw bad_input("{}: not a file", name_);
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path));

  std::string text(std::min<int64_t>(size, kTellingBytes), '\0');
  file_.read(text.data(), std::ssize(text));
  uint64_t length = 0;
  text.copy(reinterpret_cast<char*>(&length), kLengthBytes);
  if (size <= kLengthBytes || text[kLengthBytes] != '{' || length > kMaxHeaderBytes) {
    throw bad_input("{}: not a safetensors file{}", name_, what_it_is_instead(text));
  }
  data_start_ = kLengthBytes + static_cast<int64_t>(length);
  if (data_start_ > size) throw bad_input("{}: cut short within its header", name_);
  text.resize(length);
  file_.seekg(kLengthBytes).read(text.data(), std::ssize(text));
  parse_header(text);
  require_exact_cover(size - data_start_);
}

void SafetensorsReader::require_exact_cover(int64_t data_bytes) const {
  std::vector<std::pair<int64_t, int64_t>> spans;
  spans.reserve(tensors_.size());
  for (const auto& [name, entry] : tensors_) spans.emplace_back(entry.bytes.begin, entry.bytes.end);
  std::ranges::sort(spans);
  int64_t covered = 0;
  for (const auto& [begin, end] : spans) {
    if (begin != covered || end < begin)
      throw bad_input("{}: damaged: its tensors overlap or leave a hole at byte {}", name_, covered);
    covered = end;
  }
  if (covered != data_bytes) {
    throw bad_input("{}: {}: its tensors take {} bytes, but it holds {}", name_,
                    covered > data_bytes ? "cut short" : "too long", covered, data_bytes);
  }
}

void SafetensorsReader::parse_header(const std::string& text) {
  try {
    const auto header = nlohmann::json::parse(text);
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") {
        if (!entry.is_null()) entry.get_to(metadata_);
      } else {
        const Shape offsets = sizes_in(entry.at("data_offsets"));
        const Shape shape = sizes_in(entry.at("shape"));
        if (offsets.size() != 2) throw bad_input("\"{}\" does not have two offsets", name);
        const auto product = [](double so_far, int64_t size) {
          return so_far * std::max(static_cast<double>(size), 1.0);
        };
        if (std::accumulate(shape.begin(), shape.end(), 1.0, product) > kMaxSize)
          throw bad_input("\"{}\" is too large", name);
        tensors_[name] = {entry.at("dtype").get<std::string>(), shape, {offsets[0], offsets[1]}};
      }
    }
  } catch (const std::exception& problem) {
    throw bad_input("{}: its header is damaged: {}", name_, problem.what());
  }
}

std::vector<float> SafetensorsReader::read(const std::string& name, int64_t first, int64_t count) {
  const Entry& entry = tensors_.at(name);
  const int64_t width = float_width(entry.type);
  if (width == 0) throw bad_input("{}: tensor \"{}\" is {}, not a floating-point type", name_, name, entry.type);
  if (entry.bytes.size() != element_count(entry.shape) * width) {
    throw bad_input("{}: damaged: tensor \"{}\" is {} {} but takes {} bytes", name_, name, entry.type,
                    to_string(entry.shape), entry.bytes.size());
  }

  file_.seekg(data_start_ + entry.bytes.begin + first * width);
  std::vector<float> values;
  if (entry.type == "F32") values = read_as<float>(file_, count, std::identity());
  if (entry.type == "F64")
    values = read_as<double>(file_, count, [](double value) { return static_cast<float>(value); });
  if (entry.type == "F16") values = read_as<uint16_t>(file_, count, from_half);
  if (entry.type == "BF16")
    values = read_as<uint16_t>(file_, count, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  if (!file_) throw failure("{}: cannot read tensor \"{}\"", name_, name);
  return values;
}

void SafetensorsReader::verify_checksum() {
  const std::string stated = metadata_.contains(kChecksumKey) ? metadata_.at(kChecksumKey) : "";
  std::string bytes(data_start_, '\0');
  file_.seekg(0).read(bytes.data(), std::ssize(bytes));
  const size_t digits = find_digits(bytes, stated);
  if (digits == std::string::npos) throw bad_input("{}: damaged: it has no checksum", name_);
  uint32_t checksum = crc32c(bytes.replace(digits, stated.size(), kBlankDigits));

  bytes.resize(1 << 20);
  while (file_.read(bytes.data(), std::ssize(bytes)).gcount() > 0) {
    checksum = crc32c(std::string_view(bytes).substr(0, file_.gcount()), checksum);
  }
  file_.clear();
  if (digits_of(checksum) != stated)
    throw bad_input("{}: damaged: its checksum is {}, not {}", name_, digits_of(checksum), stated);
}

SafetensorsWriter::SafetensorsWriter(const std::filesystem::path& path,
                                     const std::vector<std::pair<std::string, Shape>>& tensors,
                                     const Metadata& metadata, Checksum checksum)
    : file_(path) {
  nlohmann::json header{{"__metadata__", metadata}};
  if (checksum == Checksum::crc32c) header["__metadata__"][kChecksumKey] = kBlankDigits;
  int64_t offset = 0;
  for (const auto& [name, shape] : tensors) {
    const int64_t end = offset + element_count(shape) * size_of(DType::f32);
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');  // Aligns the data for readers that map the file.
  const uint64_t length = text.size();
  if (checksum == Checksum::crc32c) digits_at_ = kLengthBytes + static_cast<int64_t>(find_digits(text, kBlankDigits));
  write({reinterpret_cast<const char*>(&length), kLengthBytes});
  write(text);
}

void SafetensorsWriter::append(std::span<const float> elements) {
  write({reinterpret_cast<const char*>(elements.data()), elements.size_bytes()});
}

void SafetensorsWriter::write(std::string_view bytes) {
  if (digits_at_ > 0) checksum_ = crc32c(bytes, checksum_);
  file_.write(bytes);
}

void SafetensorsWriter::commit() {
  if (digits_at_ > 0) {
    file_.seek(digits_at_);
    file_.write(digits_of(checksum_));
  }
  file_.commit();
}

}  // namespace ringlet
