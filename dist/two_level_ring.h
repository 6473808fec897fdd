#pragma once

#include <functional>
#include <vector>

#include "dist/ring.h"

namespace ringlet {

// A transport for one ring. Its rank() and size() are those within the ring, and it sends only to the right. A send may
// still be reading its memory when exchange() returns, so the rank need not wait for the neighbour to take it.
struct RingLinks : Transport {
  virtual void finish_sends() {}
};

// Links these ranks of the job, in this order. All ranks call it together, each with a ring that it is in.
using Connect = std::function<std::shared_ptr<RingLinks>(const std::vector<int>& members)>;

// The ranks as a grid. Each row lies within one host, and its ring divides the buffer among the row. Each column is a
// ring through all hosts, and takes only that part further. So every network card works, and carries a part.
//
// Rows are as long as divides every host's ranks. With one host, or a length of 1, this is a single ring, in host
// order.
class TwoLevelRing final : public Collectives {
 public:
  // `hosts` has a number for each rank, which is the same for those of one host.
  TwoLevelRing(int rank, const std::vector<int>& hosts, const Connect& connect, Pool& pool);

  int place_of(int owner) const override { return places_[owner]; }
  void reduce_scatter(View buffer) override;
  void all_gather(View buffer) override;

 private:
  struct Level {
    Level(const std::vector<int>& members, const Connect& connect, Pool& pool)
        : links(connect(members)), ring(links, pool) {}

    std::shared_ptr<RingLinks> links;
    Ring ring;
  };

  std::vector<int> places_;
  std::unique_ptr<Level> row_;
  std::unique_ptr<Level> column_;
};

}  // namespace ringlet
