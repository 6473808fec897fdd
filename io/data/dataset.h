// Data as training sees it, whatever the format of its files. io/formats/load.h reads them.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/data/table_encoding.h"
#include "io/image/pixel_rules.h"
#include "kernels/geometry.h"

namespace ringlet {

// Samples of one size, in the order of their files. Several threads may read at once.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual int32_t label(int64_t row) const = 0;                // kNoLabel without labels, and in regression.
  virtual float target(int64_t /*row*/) const { return NAN; }  // In regression: what the network should output.

  // An image is bytes by height, width and channel, and a table's row is floats. May decode, and so fail.
  virtual void read(int64_t row, std::span<uint8_t> sample) const = 0;
  virtual bool in_memory() const = 0;  // Then reading is too quick to be worth a thread or a cache.
  // Says that a row is about to be read, so that a batch of small rows waits for memory once, and not once each.
  virtual void prefetch(int64_t /*row*/) const {}

  virtual std::string where(int64_t row) const = 0;             // "train.csv:412", "00.tfrec: record 7", "roses/1.jpg"
  virtual std::string id(int64_t /*row*/) const { return ""; }  // Its cell in Data::id_column, if its file has one.

  // Of a table: the columns in which this row has a text that training never saw. The network gets them as empty.
  virtual std::vector<std::string> unknown_levels(int64_t /*row*/) const { return {}; }
  // Of an image that read() has to decode or fit: its file or record, as it is.
  virtual std::optional<std::string> original(int64_t /*row*/) const { return std::nullopt; }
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

// Everything that was found at one path.
struct Data {
  std::string format;
  std::string location;
  std::string label_field;  // Where the labels or targets are from: `column "label"`, `folder names`.
  std::string id_column;    // Of a CSV file that is to be predicted: the one that names its rows, if any.
  int64_t height = 0;       // Of images, as Dataset::read gives them.
  int64_t width = 0;
  int64_t channels = 0;
  PixelRules pixels;  // By which the images were read, for a model to keep.
  std::optional<TableEncoding> table;
  int64_t classes = 0;                   // 0 for regression.
  std::vector<std::string> class_names;  // One a class: its number, if the data has no name for it.
  Split train;
  Split validation;
  Split test;
  Split unlabelled;
  double val_split = 0;            // What was held out of training, with the default settled.
  std::vector<std::string> notes;  // What else a user should be told of how the files were read.
  std::vector<std::string> warnings;
  int64_t skipped = 0;  // Broken images that were taken out of the splits.

  int64_t sample_bytes() const { return table ? table->features() * size_of(DType::f32) : height * width * channels; }

  // The first images give the data its shape, and those of every other file must have it.
  void require_shape(Extent size, int64_t channel_count, const std::string& file);
};

inline constexpr std::array kSplits{&Data::train, &Data::validation, &Data::test, &Data::unlabelled};

// Tries to read the rows at the places first, first + stride, ... of a split, and returns those that are broken.
std::vector<int64_t> broken_rows(const Data& data, const Split& split, int64_t first, int64_t stride);

}  // namespace ringlet
