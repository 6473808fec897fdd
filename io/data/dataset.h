#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/model_description.h"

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

  virtual std::string where(int64_t row) const = 0;  // "train.csv:412", "00.tfrec: record 7", "roses/1.jpg"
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
  int64_t height = 0;       // Of images, as Dataset::read gives them.
  int64_t width = 0;
  int64_t channels = 0;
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
};

enum class Purpose {
  training,    // There must be training rows.
  evaluation,  // There must be labelled rows, in any split.
  prediction,  // Labels are ignored, and all rows are `unlabelled`, in the order of their files.
};

struct DataOptions {
  Purpose purpose = Purpose::training;
  // Unless training: the model that the data must suit. Its classes, channels, size and table encoding are used.
  const ModelDescription* model = nullptr;

  std::optional<double> val_split;  // In training the default is 0.2 if nothing else is held out; otherwise 0.
  uint64_t seed = 0;                // Picks the rows that are held out.
  std::optional<int64_t> classes;   // Without it, the labels tell their number.

  int64_t image_side = 0;     // The network's, or 0 if it takes images at their own size.
  std::string image_feature;  // In a TFRecord; empty for the usual names.
  std::string label_feature;
  bool skip_bad_images = false;  // Loading passes over them; see broken_rows().

  bool table = false;  // Whether the network is one for tables. If not, a CSV file holds pixels.
  std::string target;
  bool log_target = false;
  std::vector<std::string> ignore;
};

// Finds the format and the splits from a folder, a file or a glob, and holds out the validation rows.
Data load_data(const std::string& path, const DataOptions& options = {});

// The rows of a split that cannot be read, among every `stride`th from place `first` on.
std::vector<int64_t> broken_rows(const Data& data, const Split& split, int64_t first, int64_t stride);

// The counts, the shape and a checksum of the labels, in words.
std::string fingerprint(const Data& data);

// Moves rows from training to validation: val_split is a fraction if below 1, else a count.
void hold_out(Data& data, const DataOptions& options);

}  // namespace ringlet
