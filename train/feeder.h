#pragma once

#include <span>

#include "dist/group.h"
#include "engine/model.h"
#include "io/dataset.h"

namespace ringlet {

struct Batch {
  Tensor images;
  Tensor labels;
};

// Brings this rank's share of each global batch to its device.
//
// The share is a fixed range of places in the batch, so that every step has the same shapes. A place that a short batch
// does not reach is a blank image with no label, and a rank with no places at all computes one such. So every rank runs
// the same kernels and collectives in every step.
class Feeder {
 public:
  Feeder(const Data& data, const Split& split, const Problem& problem, int64_t batch_size, const Group& group);

  int64_t first_place() const { return places_.begin; }

  // `rows` is the whole global batch.
  Batch load(Context& cx, std::span<const int64_t> rows);

 private:
  const Dataset& dataset_;
  Span places_;
  Images source_;
  Extent size_;
  std::vector<uint8_t> pixels_;
  std::vector<int32_t> labels_;
};

}  // namespace ringlet
