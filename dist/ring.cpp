#include "dist/ring.h"

#include <algorithm>
#include <array>

namespace ringlet {
namespace {

// A slice travels in chunks, which take turns in two places. On a GPU it is two chunks, so that the link carries one
// while the other is being added. On the host they are small enough to be still in the cache when they are added.
constexpr int kPlaces = 2;
constexpr int64_t kHostChunkBytes = 1 << 20;

int64_t chunk_size(View slice, const Backend& backend) {
  const int64_t bytes =
      backend.stream() == nullptr ? std::min(slice.bytes(), kHostChunkBytes) : ceil_div(slice.bytes(), kPlaces);
  return round_up(bytes, kAlignment) / size_of(slice.type);
}

}  // namespace

void Ring::pass_right(View send, View receive) {
  transport_->exchange(send, (rank() + 1) % size(), receive, (rank() + size() - 1) % size());
}

// Slice s sets out from rank s + 1 and goes once round, and each rank on the way adds its own part. It ends at rank s.
void Ring::reduce_scatter(View buffer) {
  const int64_t count = own_slice(buffer).stored();
  const int64_t chunk = chunk_size(own_slice(buffer), backend());
  std::array<Mark, kPlaces> added;
  for (int turn = 1; turn < size(); ++turn) {
    View places = buffer;
    places.data = pool().workspace(kPlaces * chunk * size_of(buffer.type));

    for (int64_t first = 0; first < count; first += chunk) {
      const int64_t place = first / chunk % kPlaces;
      const int64_t length = std::min(chunk, count - first);
      const View outgoing = slice(buffer, rank() - turn).range(first, length);
      const View sum = slice(buffer, rank() - turn - 1).range(first, length);
      const View incoming = places.range(place * chunk, length);

      backend().wait_for(added[place]);  // Last turn's sum goes out, and its addend lies where the next comes in.
      pass_right(outgoing, incoming);
      adder_->wait_for(backend().mark());
      adder_->add(sum, incoming, sum);
      added[place] = adder_->mark();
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
