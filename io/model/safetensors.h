// safetensors: the length of a JSON header as 8 little-endian bytes, the header, and then the tensors back to back.
// Both directions stream, so a file is never held in memory.
#pragma once

#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/tensor.h"
#include "io/output_file.h"
#include "kernels/geometry.h"

namespace ringlet {

using Metadata = std::map<std::string, std::string>;

class SafetensorsReader {
 public:
  struct Entry {
    std::string type;  // "F32", "I64", ...
    Shape shape;
    Span bytes;  // From the end of the header.
  };

  // Checks that the header is sound and that the tensors fill the rest of the file exactly.
  explicit SafetensorsReader(const std::filesystem::path& path);

  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& tensors() const { return tensors_; }

  // Elements of a tensor, from `first` on. F64, F16 and BF16 are converted.
  std::vector<float> read(const std::string& name, int64_t first, int64_t count);

  // Reads the whole file, and throws unless it has the checksum that its metadata states.
  void verify_checksum();

 private:
  void parse_header(const std::string& text);
  void require_exact_cover(int64_t data_bytes) const;

  std::string name_;
  std::ifstream file_;
  int64_t data_start_ = 0;
  Metadata metadata_;
  std::map<std::string, Entry> tensors_;
};

// Writes fp32 tensors. Their elements are appended in the order of `tensors`, in pieces of any size.
class SafetensorsWriter {
 public:
  // The format has no checksum. Ours is in the metadata: the CRC-32C of the file with that entry's digits all zero.
  enum class Checksum { none, crc32c };

  SafetensorsWriter(const std::filesystem::path& path, const std::vector<std::pair<std::string, Shape>>& tensors,
                    const Metadata& metadata, Checksum checksum = Checksum::none);

  void append(std::span<const float> elements);
  void commit();

 private:
  void write(std::string_view bytes);

  AtomicFile file_;
  int64_t digits_at_ = 0;  // 0 without a checksum.
  uint32_t checksum_ = 0;
};

}  // namespace ringlet
