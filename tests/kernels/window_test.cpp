// Pooling and resizing.
#include <cmath>

#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

TEST_P(Kernels, MaxPoolMatchesOnRandomShapes) {
  for (int round = 0; round < 30; ++round) {
    const Images in{dice.between(1, 3), dice.between(1, 11), dice.between(1, 11), any_channels()};
    const MaxPool pool{in, any_pool(in)};
    check(max_pool_backward(pool, any_mode()));  // Checks y and the winners too.
  }
}

TEST_P(Kernels, MaxPoolFollowsTheRulesForTiesNanAndInfinity) {
  for (const Window& window : {Window{2, 2}, Window{3, 2}, Window{3, 1, 1}, Window{2, 3, 1}}) {
    for (const int64_t channels : {3, 30}) {
      const Case test = max_pool_backward({{2, 7, 8, channels}, window});
      check(refilled(test, "x", listed(std::vector<double>(channels * 2 * 7 * 8, -INFINITY))));
      check(refilled(test, "x", quarters()));
      check(with_special_values(test, "x"));
    }
  }
}

TEST_P(Kernels, MaxPoolNamesWinnersUpToTheLargestWindow) {
  check(max_pool_backward({{2, 16, 19, 30}, {{15, 17}, {1, 2}}}));
}

TEST_P(Kernels, AvgPoolMatchesOnRandomShapes) {
  for (int round = 0; round < 40; ++round) {
    AvgPool pool{.in = {dice.between(1, 3), dice.between(1, 11), dice.between(1, 11), any_channels()}};
    if (dice.coin()) {
      pool.adaptive = any_extent(1, 8);
    } else {
      pool.window = any_pool(pool.in);
    }
    check(avg_pool_forward(pool));
    check(avg_pool_backward(pool, any_mode()));
  }
}

TEST_P(Kernels, AvgPoolMatchesAtTheNetworksShapes) {
  for (const AvgPool& pool : {AvgPool{{2, 14, 14, 40}, {}, 1}, {{1, 6, 6, 256}, {}, 6}, {{2, 1, 1, 256}, {}, 6}}) {
    check(avg_pool_forward(pool));
    check(avg_pool_backward(pool));
  }
}

TEST_P(Kernels, PrepareBatchMatchesWhenKeepingEnlargingAndShrinking) {
  for (const int64_t channels : {1, 3, 4, 5}) {
    check(prepare_batch({{3, 9, 7, channels}, {9, 7}}));
    for (int round = 0; round < 6; ++round) {
      const Images in{dice.between(1, 3), dice.between(1, 30), dice.between(1, 30), channels};
      check(prepare_batch({in, any_extent(1, 30)}));
    }
  }
  check(prepare_batch({{2, 28, 28, 1}, 63}));
  check(prepare_batch({{1, 2, 9, 3}, {3, 701}}));    // Lines longer than a GPU's block.
  check(prepare_batch({{2, 130, 140, 3}, {6, 8}}));  // More input than its shared memory holds.
}

TEST_P(Kernels, PrepareBatchMatchesWhenItPicksFromADataSet) {
  for (const int64_t channels : {1, 3, 5}) {
    check(prepare_batch({{5, 9, 7, channels}, {9, 7}}, 11));
    check(prepare_batch({{7, 8, 12, channels}, {8, 12}}, 3));
    check(prepare_batch({{4, 9, 7, channels}, {5, 12}}, 11));
  }
}

TEST_P(Kernels, PrepareBatchMatchesWithCropsFlipsAndShifts) {
  for (const int64_t channels : {1, 3, 5}) {
    for (const Augmentation& augmentation :
         {Augmentation{.crop = 0.3}, {.flip = true}, {.shift = 11}, {0.6, true, 2}}) {
      check(prepare_batch({{5, 12, 14, channels}, {12, 14}, nullptr, augmentation}, 9));
      check(prepare_batch(
          {{4, dice.between(3, 70), dice.between(3, 70), channels}, any_extent(12, 30), nullptr, augmentation}));
    }
  }
  check(prepare_batch({{2, 4, 9, 3}, {3, 701}, nullptr, {0.5, true, 2}}));
}

TEST_P(Kernels, StandardizeMatchesAndMakesGreyColour) {
  for (const int64_t pixels : {1, 37, 1024}) {
    check(standardize(matrix(pixels, 1), 1));
    check(standardize(matrix(pixels, 1), 3));
    check(standardize(matrix(pixels, 3), 3));
  }
}

TEST_P(LargeKernels, PoolsMatchOnBatchesOfSeveralMegabytes) {
  check(max_pool_backward({{11, 27, 27, 192}, {3, 2}}));
  check(max_pool_backward({{131, 14, 14, 60}, {2, 2}}, Write::accumulate));
  for (const AvgPool& pool : {AvgPool{{131, 13, 15, 30}, {3, 2, 1}}, {{67, 14, 14, 110}, {}, 1}}) {
    check(avg_pool_forward(pool));
    check(avg_pool_backward(pool, any_mode()));
  }
}

TEST_P(LargeKernels, PrepareBatchMatchesAtFullSize) {
  check(prepare_batch({{131, 28, 28, 1}, 28}));
  check(prepare_batch({{5, 28, 28, 1}, 224}));
  check(prepare_batch({{2, 333, 500, 3}, 224}));
}

}  // namespace
}  // namespace ringlet::cases
