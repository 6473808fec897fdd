#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ringlet {

// Labelled images of one size, in the order of their file.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual int32_t label(int64_t row) const = 0;
  virtual void read(int64_t row, std::span<uint8_t> pixels) const = 0;  // Height, width, channel.

  virtual std::string label_source() const = 0;  // The file that errors about labels name.
};

// Some rows of a data set.
struct Split {
  std::shared_ptr<const Dataset> dataset;
  std::vector<int64_t> rows;

  Split() = default;
  explicit Split(std::shared_ptr<const Dataset> whole);

  int64_t size() const { return std::ssize(rows); }
  bool empty() const { return rows.empty(); }
};

// Everything that was found at one path. Only the training split must have rows.
struct Data {
  std::string format;
  std::string location;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t classes = 0;
  Split train;
  Split validation;
  Split test;
};

// Finds the format and the splits from a folder, a file or a glob. Without `classes`, the labels tell their number.
Data load_data(const std::string& path, std::optional<int64_t> classes = std::nullopt);

// The counts, the shape and a checksum of the labels, in words.
std::string fingerprint(const Data& data);

// Moves rows from training to validation: a fraction if `amount` is below 1, else a count. The seed picks them.
void hold_out(Data& data, double amount, uint64_t seed);

}  // namespace ringlet
