#include "io/formats/tfrecord.h"

#include <algorithm>
#include <cstring>

#include "engine/errors.h"
#include "io/checksum.h"
#include "io/foreign.h"

namespace ringlet {
namespace {

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr int64_t kChecksumBytes = sizeof(uint32_t);
constexpr int64_t kHeaderBytes = kLengthBytes + kChecksumBytes;

template <class Number>
Number number_at(std::string_view bytes, size_t offset) {
  Number number = 0;
  std::memcpy(&number, &bytes[offset], sizeof(number));
  return number;
}

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// A plain file's first length can look like a compression header, so its checksum decides.
bool is_compressed(const std::filesystem::path& path) {
  const std::string start = InputFile(path).start(kHeaderBytes);
  return !starts_a_record(start) && looks_compressed(start);
}

}  // namespace

std::string as_record(const std::string& payload) {
  const std::string length = bytes_of<uint64_t>(payload.size());
  return length + bytes_of(masked_crc32c(length)) + payload + bytes_of(masked_crc32c(payload));
}

bool starts_a_record(std::string_view start) {
  return std::ssize(start) >= kHeaderBytes &&
         masked_crc32c(start.substr(0, kLengthBytes)) == number_at<uint32_t>(start, kLengthBytes);
}

RecordReader::RecordReader(const std::filesystem::path& path)
    : name_(path.string()), compressed_(is_compressed(path)), file_(path, compressed_) {}

std::string RecordReader::where() const { return fmt::format("{}: record {}", name_, record_); }

bool RecordReader::next() {
  ++record_;
  std::string header(kHeaderBytes, '\0');
  const int64_t got = file_.read(header.data(), kHeaderBytes);
  if (got == 0 && file_.problem().empty()) return false;
  if (got < kHeaderBytes) fail_short("its header");

  const int64_t length = read_length(header);
  read_payload(length);
  payload_offset_ = offset_ + kHeaderBytes;
  offset_ = payload_offset_ + length + kChecksumBytes;
  return true;
}

int64_t RecordReader::read_length(std::string_view header) const {
  if (!starts_a_record(header)) {
    const std::string mishap = record_ == 0 ? what_it_is_instead(InputFile(name_).start(kTellingBytes)) : "";
    if (!mishap.empty() && !compressed_) throw bad_input("{}: not a TFRecord file{}", name_, mishap);
    throw bad_input("{}: corrupt: the checksum of its length is wrong{}", where(),
                    record_ == 0 ? "; is this a TFRecord file?" : "");
  }
  const auto length = number_at<uint64_t>(header, 0);
  if (length > kMaxRecordBytes)
    throw bad_input("{}: its {} bytes are over the limit of {} MiB", where(), length, kMaxRecordBytes >> 20);
  return static_cast<int64_t>(length);
}

// Memory is taken as the bytes arrive, so a length that promises too much costs nothing.
void RecordReader::read_payload(int64_t length) {
  constexpr int64_t kStride = 1 << 20;
  const int64_t total = length + kChecksumBytes;
  for (int64_t done = 0; done < total; done += kStride) {
    const int64_t wanted = std::min(kStride, total - done);
    payload_.resize(done + wanted);
    if (file_.read(&payload_[done], wanted) < wanted) fail_short(fmt::format("its {} bytes", length));
  }
  const auto checksum = number_at<uint32_t>(payload_, length);
  payload_.resize(length);
  if (masked_crc32c(payload_) != checksum) throw bad_input("{}: corrupt: the checksum of its data is wrong", where());
}

void RecordReader::fail_short(std::string_view part) const {
  const std::string problem = file_.problem().empty() ? fmt::format("cut short within {}", part) : file_.problem();
  throw bad_input("{}: {}; copy or download the file again", where(), problem);
}

}  // namespace ringlet
