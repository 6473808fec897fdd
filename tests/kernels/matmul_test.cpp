#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

struct Sizes {
  int64_t m;
  int64_t n;
  int64_t k;
};

// One case for each pair of transposes, with the other options drawn at random.
std::vector<Case> all_transposes(const Sizes& sizes, Dice& dice, int64_t padding = MatmulOptions{}.padding) {
  std::vector<Case> tests;
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      const Matmul product{sizes.m, sizes.n, sizes.k, transpose_a, transpose_b, dice.one_of({Act::none, Act::relu})};
      tests.push_back(matmul(product, {dice.coin(), dice.one_of({Write::overwrite, Write::accumulate}), padding}));
    }
  }
  return tests;
}

TEST_P(Products, MatmulMatchesOnRandomShapes) {
  for (int round = 0; round < 12; ++round) {
    const Sizes sizes{dice.between(1, 70), dice.between(1, 70), dice.between(1, 70)};
    for (const Case& test : all_transposes(sizes, dice)) check(test);
  }
}

TEST_P(Products, MatmulMatchesAtAnyPitch) {
  for (const int64_t padding : {0, 0, 1, 3, 13, 40}) {
    const Sizes sizes{dice.between(1, 40), dice.between(1, 40), dice.between(1, 40)};
    for (const Case& test : all_transposes(sizes, dice, padding)) check(test);
  }
}

TEST_P(Products, MatmulMatchesWithEveryOption) {
  for (const bool bias : {false, true}) {
    for (const Act act : {Act::none, Act::relu}) {
      for (const Write mode : {Write::overwrite, Write::accumulate}) {
        check(matmul({.m = 19, .n = 30, .k = 21, .transpose_b = true, .act = act}, {bias, mode}));
        check(matmul({.m = 3, .n = 10, .k = 600, .transpose_b = true, .act = act}, {bias, mode}));
      }
    }
  }
}

TEST_P(Products, MatmulMatchesWithSidesOfOneToFour) {
  for (const Sizes& sizes : {Sizes{1, 1, 1}, {1, 37, 9}, {37, 1, 9}, {9, 37, 1}, {2, 3, 4}, {4, 2, 3}, {33, 3, 35}}) {
    for (const Case& test : all_transposes(sizes, dice)) check(test);
  }
}

TEST_P(Products, MatmulMatchesAcrossTilesAndSplitSums) {
  for (const Sizes& sizes : {Sizes{128, 128, 32}, {131, 259, 37}, {261, 67, 19}, {7, 30, 1100}, {32, 140, 530}}) {
    for (const Case& test : all_transposes(sizes, dice)) check(test);
  }
}

TEST_P(LargeProducts, MatmulMatchesAcrossCacheBlocks) {
  for (const Sizes& sizes : {Sizes{256, 256, 256}, {301, 277, 530}}) {
    for (const Case& test : all_transposes(sizes, dice)) check(test);
  }
  check(matmul({.m = 530, .n = 610, .k = 270, .act = Act::relu}, {true, Write::accumulate, 3}));
}

TEST_P(LargeProducts, MatmulMatchesOnSkinnyProducts) {
  for (const Sizes& sizes :
       {Sizes{32, 700, 1100}, {1, 1030, 900}, {5, 4200, 300}, {4200, 10, 300}, {700, 1100, 32}, {30, 27, 20000}}) {
    for (const Case& test : all_transposes(sizes, dice)) check(test);
  }
}

}  // namespace
}  // namespace ringlet::cases
