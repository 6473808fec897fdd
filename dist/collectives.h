#pragma once

#include <memory>

#include "engine/errors.h"
#include "engine/pool.h"

namespace ringlet {

// Operations that all ranks call together, in the same order, in place. A buffer divides evenly into a slice per rank.
class Collectives {
 public:
  // They take effect in order with the work of this pool's back end, and get their scratch memory from it.
  Collectives(int rank, int size, Pool& pool) : rank_(rank), size_(size), pool_(pool.shared_from_this()) {}
  virtual ~Collectives() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  Pool& pool() const { return *pool_; }
  Backend& backend() const { return pool_->backend(); }

  // Which of the slices a rank owns, counted from the front. Unless a ring is ordered by host, that is the rank itself.
  virtual int place_of(int owner) const { return owner; }

  // The slice that a rank owns. Ranks wrap round, so -1 is the last.
  View slice(View buffer, int owner) const {
    if (buffer.stored() % size_ != 0)
      throw bad_input("a buffer of {} elements does not divide into {} ranks' slices", buffer.stored(), size_);
    const int64_t count = buffer.stored() / size_;
    return buffer.range(place_of((owner % size_ + size_) % size_) * count, count);
  }
  View own_slice(View buffer) const { return slice(buffer, rank_); }

  // Leaves the sum over all ranks in the own slice, and partial sums in the others. So padding stays zero.
  virtual void reduce_scatter(View buffer) = 0;

  // Fills the other slices from their owners.
  virtual void all_gather(View buffer) = 0;

  // Leaves the sum over all ranks everywhere.
  virtual void all_reduce(View buffer) {
    reduce_scatter(buffer);
    all_gather(buffer);
  }

 private:
  int rank_;
  int size_;
  std::shared_ptr<Pool> pool_;
};

}  // namespace ringlet
