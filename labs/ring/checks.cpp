#include <cmath>

#include "dist/ring.h"
#include "kernels/backend.h"
#include "kernels/reference/families.h"
#include "labs/check.h"
#include "tests/unit/thread_group.h"

namespace ringlet::lab {
namespace {

constexpr int64_t kSliceLength = 16;

// Refuses what a ring would not send, and counts the rest.
class WatchedLink final : public Transport {
 public:
  explicit WatchedLink(Transport& link) : link_(link) {}

  int rank() const override { return link_.rank(); }
  int size() const override { return link_.size(); }
  int64_t bytes_sent() const { return bytes_sent_; }

  void exchange(View send, int to, View receive, int from) override {
    const int next = rank() == size() - 1 ? 0 : rank() + 1;
    const int previous = rank() == 0 ? size() - 1 : rank() - 1;
    require(to == next && from == previous, "rank {} of {} should send to {} and receive from {}, not {} and {}",
            rank(), size(), next, previous, to, from);
    bytes_sent_ += send.bytes();
    link_.exchange(send, to, receive, from);
  }

 private:
  Transport& link_;
  int64_t bytes_sent_ = 0;
};

// Notes an addition, and leaves it undone.
struct LateSums final : ElementwiseKernels {
  struct Addition {
    View a;
    View b;
    View sum;
  };

  void add(View a, View b, View sum) override { last = std::make_shared<Addition>(Addition{a, b, sum}); }
  void convert(View, View) override { refuse(); }
  void bias_act(View, View, Act, View) override { refuse(); }
  void relu_backward(View, View, Slot) override { refuse(); }
  void dropout(const Dropout&, const StepState*, View, Slot) override { refuse(); }
  static void refuse() { throw Error("a ring needs no kernel but add"); }

  std::shared_ptr<Addition> last;
};

// Its forks are like a GPU's second stream at its slowest: they add only once somebody waits for the sum.
class LateBackend final : public HostBackend {
 public:
  explicit LateBackend(bool is_fork, const std::shared_ptr<LateSums>& late = std::make_shared<LateSums>())
      : HostBackend("late", DType::f32, is_fork ? Families{.elementwise = late} : make_reference_backend()->families()),
        late_(late) {}

  std::shared_ptr<Backend> fork() const override { return std::make_shared<LateBackend>(true); }

  Mark mark() override { return late_->last; }
  void wait_for(const Mark& mark) override {
    if (!mark) return;
    const auto [a, b, sum] = std::exchange(*static_cast<LateSums::Addition*>(mark.get()), {});
    if (sum) reference::elementwise_kernels()->add(a, b, sum);
  }

 private:
  std::shared_ptr<LateSums> late_;
};

// What ranks `first` up to `end` hold between them, a slice a row. Rank r's numbers are a digit times 10^r, so the
// digits of a sum tell whose parts are in it.
Array parts_of(int first, int end, int ranks) {
  Array sum = Array::zeros({ranks, kSliceLength});
  for (int64_t i = 0; i < sum.size(); ++i) {
    for (int rank = first; rank < end; ++rank) sum[i] += secret_number(i, 1, 9) * std::pow(10, rank);
  }
  return sum;
}

struct Rank {
  Ring& ring;
  const WatchedLink& link;
  Array buffer = parts_of(ring.rank(), ring.rank() + 1, ring.size());
  Array total = parts_of(0, ring.size(), ring.size());

  View flat() { return buffer.view().range(0, buffer.size()); }
  void require_total() const {
    buffer.require_equal(fmt::format("on rank {} of {}, buffer", ring.rank(), ring.size()), total);
  }
};

void reduce_scatter(Rank& rank) {
  rank.ring.reduce_scatter(rank.flat());
  const int own = rank.ring.rank();
  for (int64_t i = 0; i < kSliceLength; ++i) {
    require_equal(fmt::format("on rank {0} of {1}, buffer[{0}, {2}]", own, rank.ring.size(), i),
                  rank.buffer.view().row(own)[i], rank.total.view().row(own)[i]);
  }
}

void all_gather(Rank& rank) {
  rank.ring.backend().copy(rank.total.view().some_rows(rank.ring.rank(), 1), rank.ring.own_slice(rank.flat()));
  rank.ring.all_gather(rank.flat());
  rank.require_total();
}

void all_reduce(Rank& rank) {
  rank.ring.all_reduce(rank.flat());
  rank.require_total();
}

void count_traffic(Rank& rank) {
  all_reduce(rank);
  require_equal(fmt::format("slices sent by each of {} ranks", rank.ring.size()),
                static_cast<double>(rank.link.bytes_sent()) / (kSliceLength * sizeof(float)),
                2 * (rank.ring.size() - 1));
}

void on_rings(const std::vector<int>& sizes, void (*check)(Rank&), bool adds_late = false) {
  for (const int ranks : sizes) {
    run_thread_group(ranks, [&](const std::shared_ptr<Group>& group) {
      const auto pool =
          std::make_shared<Pool>(adds_late ? std::make_shared<LateBackend>(false) : make_reference_backend());
      const auto link = std::make_shared<WatchedLink>(*group);
      Ring ring(link, *pool);
      Rank rank{ring, *link};
      check(rank);
    });
  }
}

}  // namespace

Checks checks() {
  return {{"reduce_scatter", [] { on_rings({2, 4}, reduce_scatter); }},
          {"all_gather", [] { on_rings({2, 4}, all_gather); }},
          {"any_size", [] { on_rings({1, 3, 5, 6, 7}, all_reduce); }},
          {"traffic", [] { on_rings({4, 1}, count_traffic); }},
          {"late_sums", [] {
             on_rings({3}, all_reduce, true);
             on_rings({3}, reduce_scatter, true);
           }}};
}

}  // namespace ringlet::lab
