// TFRecord: each record is a 64-bit length, a checksum of the length, the payload and a checksum of the payload, all
// little-endian. GZIP or ZLIB may wrap the whole file.
#pragma once

#include "io/data/unpacker.h"

namespace ringlet {

constexpr int64_t kMaxRecordBytes = int64_t{256} << 20;

// A payload with its length and the two checksums.
std::string as_record(const std::string& payload);

// Whether these bytes start with a length and its checksum.
bool starts_a_record(std::string_view start);

class RecordReader {
 public:
  explicit RecordReader(const std::filesystem::path& path);

  bool next();  // False at the end of the file. A record that is cut short or corrupt is an error.

  const std::string& payload() const { return payload_; }
  int64_t payload_offset() const { return payload_offset_; }  // In the file, if that is not compressed.
  bool compressed() const { return compressed_; }
  std::string where() const;  // "00.tfrec: record 7"

 private:
  int64_t read_length(std::string_view header) const;
  void read_payload(int64_t length);
  [[noreturn]] void fail_short(std::string_view part) const;

  std::string name_;
  bool compressed_;
  Unpacker file_;
  int64_t record_ = -1;
  int64_t offset_ = 0;
  int64_t payload_offset_ = 0;
  std::string payload_;
};

}  // namespace ringlet
