#pragma once

#include <algorithm>

#include "io/data/classes.h"
#include "io/image/image.h"

namespace ringlet {

// Another data set's images, with classes for its labels and with the channels that a network takes.
class Adapted final : public Dataset {
 public:
  // `data` has the shape of the source. A label that is not among `classes` becomes kNoLabel.
  Adapted(std::shared_ptr<const Dataset> source, const Data& data, const ClassMap& classes, int64_t channels)
      : source_(std::move(source)),
        size_(data.height, data.width),
        from_channels_(data.channels),
        channels_(channels),
        rules_(data.pixels) {
    for (int64_t row = 0; row < source_->size(); ++row) {
      const auto found = classes.find(source_->label(row));
      labels_.push_back(found != classes.end() ? found->second : kNoLabel);
    }
  }

  const Dataset& source() const { return *source_; }
  int64_t size() const override { return source_->size(); }
  int32_t label(int64_t row) const override { return labels_[row]; }
  bool in_memory() const override { return source_->in_memory(); }
  std::string where(int64_t row) const override { return source_->where(row); }
  std::string id(int64_t row) const override { return source_->id(row); }

  void read(int64_t row, std::span<uint8_t> sample) const override {
    if (from_channels_ == channels_) return source_->read(row, sample);
    Image image{size_, from_channels_, std::vector<uint8_t>(size_.area() * from_channels_)};
    source_->read(row, image.pixels);
    image = to_image({std::move(image)}, where(row), rules_, channels_);
    std::ranges::copy(fit_image(std::move(image), size_, channels_).pixels, sample.begin());
  }

 private:
  std::shared_ptr<const Dataset> source_;
  Extent size_;
  int64_t from_channels_;
  int64_t channels_;
  PixelRules rules_;
  std::vector<int32_t> labels_;
};

}  // namespace ringlet
