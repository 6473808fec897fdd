#include "dist/ring.h"

namespace ringlet {

void Ring::pass_right(View send, View receive) {
  transport_->exchange(send, (rank() + 1) % size(), receive, (rank() + size() - 1) % size());
}

// Slice s sets out from rank s + 1 and goes once round, and each rank on the way adds its own part. It ends at rank s.
void Ring::reduce_scatter(View buffer) {
  for (int turn = 1; turn < size(); ++turn) {
    const View outgoing = slice(buffer, rank() - turn);
    const View sum = slice(buffer, rank() - turn - 1);
    View incoming = sum;
    incoming.data = pool_->workspace(sum.bytes());
    pass_right(outgoing, incoming);
    pool_->backend().add(sum, incoming, sum);
  }
}

// Slice s sets out from its owner, and each rank on the way keeps a copy. So all ranks end with the same bits.
void Ring::all_gather(View buffer) {
  for (int turn = 0; turn < size() - 1; ++turn)
    pass_right(slice(buffer, rank() - turn), slice(buffer, rank() - turn - 1));
}

}  // namespace ringlet
