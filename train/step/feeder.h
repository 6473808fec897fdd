#pragma once

#include <deque>

#include "dist/job/placement.h"
#include "engine/model.h"
#include "io/data/dataset.h"
#include "io/data/prefetcher.h"
#include "io/data/sampler.h"
#include "kernels/geometry.h"

namespace ringlet {

// Brings this rank's share of each global batch to its device, always to the same memory, so that a step can be
// replayed. Worker threads read and decode the next few batches meanwhile.
//
// The share is a fixed range of places in the batch, so that every step has the same shapes. A place that a short batch
// does not reach has no label, and a rank with no places at all computes one such. So every rank runs the same kernels
// and collectives in every step.
//
// If a GPU has room, all the images are put there once, and a step sends only their numbers. Otherwise a step's images
// are sent on a stream of their own to one half of a buffer, while the step before is still reading the other.
class Feeder {
 public:
  struct Options {
    int64_t batch_size = 0;  // Global.
    int64_t passes = 1;      // The share comes in this many parts.
    Position start;
    std::optional<int64_t> last_step;  // Without it, one epoch over and over.
    std::optional<uint64_t> shuffle_seed;
    Augmentation augmentation;  // It draws from the seed of the context's step.
    float label_smoothing = 0;
  };

  // What one pass through the network gets.
  struct Part {
    StepState state;  // All but the seed and the learning rate.
    std::vector<int64_t> rows;
  };

  Feeder(Context& cx, const Data& data, const Split& split, const Problem& problem, const Options& options,
         const Group& group, const Placement& placement);

  int64_t steps_per_epoch() const { return sampler_.steps_per_epoch(); }
  int64_t passes() const { return options_.passes; }
  double seconds_waited() const { return seconds_waited_; }  // For samples, so far.

  // Makes the next part the current one. Uploads, so it cannot be captured, but it can be posted.
  Part next();

  // Of the current part.
  Tensor inputs() const;
  const Tensor& answers() const { return answers_; }
  Tensor loss(const Tensor& outputs) const;

 private:
  void put_all_on_device();
  void request_next();
  void send_answers(const std::vector<int64_t>& rows);
  void send_features(const std::vector<uint8_t>& bytes);
  void send_images(const std::vector<uint8_t>& bytes);

  Context& cx_;
  const Dataset& dataset_;
  Problem problem_;
  Options options_;
  Sampler sampler_;
  Span share_;
  Images source_;   // Of one part. A table has only `n`.
  Tensor answers_;  // Labels, or in regression targets.
  Tensor samples_;  // A table's part, or the images that picks_ chooses from: the whole split, or two parts.
  Tensor picks_;
  std::vector<int64_t> resident_rows_;  // Empty unless the whole split is on the device.

  std::shared_ptr<Backend> sender_;
  int64_t next_half_ = 0;
  Mark next_half_free_;

  int64_t requests_ = 0;
  std::deque<Part> requested_;
  double seconds_waited_ = 0;
  Prefetcher prefetcher_;
};

}  // namespace ringlet
