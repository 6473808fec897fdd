#pragma once

#include <span>

#include "dist/placement.h"
#include "engine/model.h"
#include "io/data/dataset.h"

namespace ringlet {

// Brings this rank's share of each global batch to its device, always to the same memory, so that a step can be
// replayed.
//
// The share is a fixed range of places in the batch, so that every step has the same shapes. A place that a short batch
// does not reach has no label, and a rank with no places at all computes one such. So every rank runs the same kernels
// and collectives in every step.
//
// If a GPU has room, all the images are put there once, and a step sends only their numbers. Otherwise a step's images
// are sent on a stream of their own, while the GPU is still working on the step before.
class Feeder {
 public:
  Feeder(Context& cx, const Data& data, const Split& split, const Problem& problem, int64_t batch_size,
         const Group& group, const Placement& placement);

  int64_t first_place() const { return places_.begin; }

  // Makes these rows, the whole global batch, the current one. Uploads, so it cannot be captured.
  void load(std::span<const int64_t> rows);

  // The current batch.
  Tensor images() const;
  const Tensor& labels() const { return labels_; }

 private:
  void put_all_on_device();
  void send(std::span<const int64_t> own_rows);

  Context& cx_;
  const Dataset& dataset_;
  Span places_;
  Images source_;
  Extent size_;
  Tensor labels_;
  Tensor bytes_;  // The whole data set if there are picks, else the batch.
  Tensor picks_;

  std::shared_ptr<Backend> sender_;
  std::vector<uint8_t> pixels_;
  Tensor incoming_;
  Mark incoming_free_;
};

}  // namespace ringlet
