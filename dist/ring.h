#pragma once

#include <array>
#include <memory>

#include "dist/collectives.h"
#include "dist/transport.h"

namespace ringlet {

// Collectives in which each rank only ever sends to its right and receives from its left. In each of n - 1 turns every
// link carries one slice, so a rank sends (n - 1) / n of the buffer however many ranks there are.
class Ring final : public Collectives {
 public:
  // The transport works in order with the pool's back end.
  Ring(std::shared_ptr<Transport> transport, Pool& pool);

  void reduce_scatter(View buffer) override;
  void all_gather(View buffer) override;

 private:
  static constexpr int kPlaces = 2;  // For incoming chunks, which use them in turn.

  int64_t chunk_size(View slice) const;
  void pass_right(View send, View receive);
  void pass_right_and_add(View send, View sum);  // Adds what comes from the left to `sum`, beside the back end's work.
  void wait_for_sums();

  std::shared_ptr<Transport> transport_;
  std::shared_ptr<Backend> adder_;
  std::array<Mark, kPlaces> added_;  // The last addition from each place.
};

}  // namespace ringlet
