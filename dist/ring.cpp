#include "dist/ring.h"

#include <array>

namespace ringlet {
namespace {

// A slice travels in two chunks, so that on a GPU the link carries one while the other is being added.
constexpr int kChunks = 2;

View chunk(View slice, int index) {
  const int64_t size = round_up(ceil_div(slice.stored(), kChunks), kAlignment / size_of(slice.type));
  const int64_t first = std::min(index * size, slice.stored());
  return slice.range(first, std::min(size, slice.stored() - first));
}

}  // namespace

void Ring::pass_right(View send, View receive) {
  transport_->exchange(send, (rank() + 1) % size(), receive, (rank() + size() - 1) % size());
}

// Slice s sets out from rank s + 1 and goes once round, and each rank on the way adds its own part. It ends at rank s.
void Ring::reduce_scatter(View buffer) {
  std::array<Mark, kChunks> added;
  for (int turn = 1; turn < size(); ++turn) {
    const View outgoing = slice(buffer, rank() - turn);
    const View sum = slice(buffer, rank() - turn - 1);
    View incoming = sum;
    incoming.data = pool().workspace(sum.bytes());

    for (int i = 0; i < kChunks && chunk(sum, i).stored() > 0; ++i) {
      backend().wait_for(added[i]);  // Last turn's sum is what goes out, and its addend lies where the next comes in.
      pass_right(chunk(outgoing, i), chunk(incoming, i));
      adder_->wait_for(backend().mark());
      adder_->add(chunk(sum, i), chunk(incoming, i), chunk(sum, i));
      added[i] = adder_->mark();
    }
  }
  for (const Mark& mark : added) backend().wait_for(mark);
}

// Slice s sets out from its owner, and each rank on the way keeps a copy. So all ranks end with the same bits.
void Ring::all_gather(View buffer) {
  for (int turn = 0; turn < size() - 1; ++turn) {
    pass_right(slice(buffer, rank() - turn), slice(buffer, rank() - turn - 1));
  }
}

}  // namespace ringlet
