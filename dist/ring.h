#pragma once

#include <memory>

#include "dist/collectives.h"
#include "dist/transport.h"

namespace ringlet {

// Collectives in which each rank only ever sends to its right and receives from its left. In each of n - 1 turns every
// link carries one slice, so a rank sends (n - 1) / n of the buffer however many ranks there are.
class Ring final : public Collectives {
 public:
  // The transport works in order with the pool's back end.
  Ring(std::shared_ptr<Transport> transport, Pool& pool)
      : Collectives(transport->rank(), transport->size(), pool),
        transport_(std::move(transport)),
        adder_(backend().fork()) {}

  void reduce_scatter(View buffer) override;
  void all_gather(View buffer) override;

 private:
  void pass_right(View send, View receive);

  std::shared_ptr<Transport> transport_;
  std::shared_ptr<Backend> adder_;
};

}  // namespace ringlet
