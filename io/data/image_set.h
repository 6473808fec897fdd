#pragma once

#include "io/data/dataset.h"
#include "io/data/options.h"
#include "io/image/image.h"

namespace ringlet {

// Images that each have a size of their own, and are brought to a common one as they are read.
class ImageSet : public Dataset {
 public:
  int64_t size() const final { return std::ssize(labels_); }
  int32_t label(int64_t row) const final { return labels_[row]; }
  bool in_memory() const final { return false; }
  void read(int64_t row, std::span<uint8_t> sample) const final;
  std::optional<std::string> original(int64_t row) const final;

  virtual std::string stored_bytes(int64_t row) const = 0;
  virtual Raster raster(int64_t row, bool header_only) const = 0;
  virtual bool encoded() const = 0;
  virtual bool known_to_be_alike() const { return false; }  // Bytes, all of one shape.

  void fit_to(Extent size, int64_t channels, const PixelRules& rules) {
    size_ = size;
    channels_ = channels;
    rules_ = rules;
  }

 protected:
  std::vector<int32_t> labels_;

 private:
  Extent size_;
  int64_t channels_ = 0;
  PixelRules rules_;
};

// Settles the size, the channels and the value of white, in `data` and in all its `sets`. What the network leaves open
// comes from every image of the first set.
void choose_shape(Data& data, const std::vector<std::shared_ptr<ImageSet>>& sets, const DataOptions& options);

}  // namespace ringlet
