#include "dist/ring.h"
#include "kernels/backend.h"

#include <algorithm>
#include <utility>

namespace ringlet {

Ring::Ring(std::shared_ptr<Transport> transport, Pool& pool)
    : Collectives(transport->rank(), transport->size(), pool),
      transport_(std::move(transport)),
      adder_(backend().fork()) {}

// lab: ring
// Slice s sets out from rank s + 1 and goes once round, and each rank on the way adds its own part. It ends at rank s.
void Ring::reduce_scatter(View buffer) {
  for (int turn = 1; turn < size(); ++turn) {
    pass_right_and_add(slice(buffer, rank() - turn), slice(buffer, rank() - turn - 1));
  }
  wait_for_sums();
}

// Slice s sets out from its owner, and each rank on the way keeps a copy. So all ranks end with the same bits.
void Ring::all_gather(View buffer) {
  for (int turn = 0; turn < size() - 1; ++turn) {
    pass_right(slice(buffer, rank() - turn), slice(buffer, rank() - turn - 1));
  }
}

void Ring::pass_right(View send, View receive) {
  const int right = (rank() + 1) % size();
  const int left = (rank() + size() - 1) % size();
  transport_->exchange(send, right, receive, left);
}
// end of lab

// The link carries one chunk while another is being added. On a GPU each costs launches, so only a very long slice is
// cut. On the host chunks are small enough to be still in the cache when they are added.
int64_t Ring::chunk_size(View slice) const {
  constexpr int64_t kHostChunkBytes = 1 << 20;
  constexpr int64_t kGpuChunkBytes = 32 << 20;
  const int64_t bytes = std::min(slice.bytes(), backend().stream() == nullptr ? kHostChunkBytes : kGpuChunkBytes);
  return round_up(bytes, kAlignment) / size_of(slice.type);
}

void Ring::pass_right_and_add(View send, View sum) {
  if (sum.type != DType::f32 && sum.type != DType::bf16) throw bad_input("the ring adds only f32 and bf16");
  const int64_t chunk = chunk_size(sum);
  const View places{.data = pool().workspace(kPlaces * chunk * size_of(sum.type)), .type = sum.type};
  for (int64_t first = 0; first < sum.stored(); first += chunk) {
    const int64_t place = first / chunk % kPlaces;
    const int64_t length = std::min(chunk, sum.stored() - first);
    const View incoming = places.range(place * chunk, length);

    backend().wait_for(added_[place]);  // Last turn's sum goes out, and its addend lies where the next comes in.
    pass_right(send.range(first, length), incoming);
    adder_->wait_for(backend().mark());
    adder_->elementwise().add(sum.range(first, length), incoming, sum.range(first, length));
    added_[place] = adder_->mark();
  }
}

void Ring::wait_for_sums() {
  for (const Mark& mark : std::exchange(added_, {})) backend().wait_for(mark);
}

}  // namespace ringlet
