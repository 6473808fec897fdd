#include <algorithm>

#include "kernels/cuda/launch.h"
#include "kernels/reduce.h"
#include "labs/atomics/kernels.h"
#include "labs/check.h"
#include "labs/device_copy.h"

namespace ringlet::lab {
namespace {

constexpr int kBlockShare = 16384;  // The launch has a block for so many elements.

void check_arrivals(int blocks, int launches, bool with_parts) {
  constexpr int kThreads = 64;
  unsigned counter = 0;
  const DeviceCopy device_counter(&counter);
  for (int launch = 1; launch <= launches; ++launch) {
    fmt::print("launch {}, of {} blocks\n", launch, blocks);
    Array parts = Array::unwritten({blocks});
    Array answers = Array::unwritten({blocks, kThreads});
    const DeviceCopy device_parts(parts.view());
    const DeviceCopy device_answers(answers.view());
    launch_arrivals(blocks, device_counter.view().row<unsigned>(), with_parts ? device_parts.view().row() : nullptr,
                    device_answers.view().row());
    device_answers.copy_back();

    int last = 0;
    for (int block = 0; block < blocks; ++block) {
      const float* own = answers.view().row(block);
      const auto told = std::count_if(own, own + kThreads, [](float answer) { return answer != 0; });
      require(told == 0 || told == kThreads, "only {} of block {}'s {} threads got true", told, block, kThreads);
      if (told != 0 && with_parts) require_equal("the sum of the blocks' parts", *own, blocks * (blocks + 1) / 2.0);
      last += told != 0 ? 1 : 0;
    }
    require_equal("blocks that got true", last, 1);
  }
}

class Squares {
 public:
  explicit Squares(Array x) : x_(std::move(x)), device_x_(x_.view().range(0, x_.size())), device_counter_(&counter_) {
    fmt::print("{} elements\n", x_.size());
  }

  float sum(Write mode = Write::overwrite) {
    Array total = Array::of({100});
    const DeviceCopy device_total(total.view());
    const DeviceCopy device_parts(parts_.view());
    kernels()->sum_squares(device_x_.view(), {device_total.view(), mode}, device_parts.view().data);
    device_total.copy_back();
    device_parts.copy_back();
    return total[0];
  }

  double expected() const {
    double sum = 0;
    for (int64_t i = 0; i < x_.size(); ++i) sum += double{x_[i]} * x_[i];
    return sum;
  }

  void check() { require_equal("the sum of the squares", sum(), expected()); }

  void check_shares() {
    check();
    require(!(parts_[0] > expected() / 2) && parts_[1] > 0, "block_sums[0] is {} and [1] is {}, of a total of {}",
            parts_[0], parts_[1], expected());
  }

  void time() {
    const DeviceCopy parts(parts_.view());
    const DeviceCopy total(parts_.view().range(0, 1));
    print_time([&] { kernels()->sum_squares(device_x_.view(), overwrite(total.view()), parts.view().data); });
  }

 private:
  std::unique_ptr<ReduceKernels> kernels() const {
    return cuda::reduce_kernels({.multiprocessors = 108, .counters = device_counter_.view().row<unsigned>()});
  }

  Array x_;
  Array parts_ = Array::unwritten({1024});
  unsigned counter_ = 0;
  DeviceCopy device_x_;
  DeviceCopy device_counter_;
};

void check_any_size() {
  for (const int count : {1, 4, 1001, kBlockShare + 4, 3 * kBlockShare - 1}) Squares(Array::random({count}, 1)).check();
  Squares squares(Array::random({1000}, 1));
  require_equal("100 plus the sum, in a slot that accumulates", squares.sum(Write::accumulate),
                100 + squares.expected());
}

// Each launch's blocks run in another order.
void check_same_bits() {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    Squares squares(Array::fractions({24 * kBlockShare}, seed));
    const float first = squares.sum();
    require_equal("the sum of the squares", first, squares.expected(), 1e-4);
    for (int launch = 2; launch <= 8; ++launch) {
      const float again = squares.sum();
      require(again == first, "launch 1 gave {}, and launch {} gave {}", first, launch, again);
    }
  }
}

}  // namespace

Checks checks() {
  const auto measured = [] { Squares(Array::random({8 * kBlockShare}, 1)).check(); };
  return {{"one_is_last",
           [] {
             for (const int blocks : {5, 1}) check_arrivals(blocks, 1, false);
           }},
          {"next_launch", [] { check_arrivals(3, 3, false); }},
          {"hand_over", [] { check_arrivals(7, 1, true); }},
          {"sum", [] { Squares(Array::random({8 * kBlockShare}, 1)).check_shares(); }},
          {"any_size", check_any_size},
          {"same_bits", check_same_bits},
          {"few_atomics", measured},
          {"coalescing", measured},
          {"time", [] { Squares(Array::zeros({1 << 25})).time(); }}};
}

}  // namespace ringlet::lab
