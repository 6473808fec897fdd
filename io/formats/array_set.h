#pragma once

#include "io/formats/array.h"

namespace ringlet {

// Images of one shape, one after another.
struct ImageArray {
  Array array;
  Images shape;
  bool planar = false;  // A plane of each channel, rather than each pixel's channels together.
  int64_t gap = 0;      // Elements before each image that are not part of it.
  double white = 255;

  void require_within_limits() const;
  void read(int64_t image, std::span<uint8_t> pixels) const;
};

// Gathers arrays into the splits of `data`. The first gives it its shape, and all others must have it.
class ArraySplits {
 public:
  explicit ArraySplits(Data& data) : data_(data) {}

  void add_unlabelled(ImageArray images);
  // From here on only a label can be wrong, so `labels_name` is what messages call the rows.
  void add(Split Data::* split, ImageArray images, const std::vector<int32_t>& labels, const std::string& labels_name);

 private:
  class Rows;

  Data& data_;
  std::map<const Split*, std::shared_ptr<Rows>> rows_;
};

}  // namespace ringlet
