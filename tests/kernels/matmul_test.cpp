#include "kernels/cpu/matmul/algorithm.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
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

// Each of the CPU's algorithms, also on the shapes that the rule gives to another.
class MatmulAlgorithms : public KernelTest {
 protected:
  static Case by(const cpu::MatmulAlgorithm& algorithm, int threads, Case test) {
    const Matmul product = std::get<Matmul>(test.descriptor);
    const cpu::Threads team(threads);
    test.detail += std::string(" by ") + algorithm.name;
    test.scratch = [=](const Backend&) { return ConvBytes{.workspace = algorithm.workspace_bytes(team, product)}; };
    test.call = [=](Backend&, const Arguments& args) {
      algorithm.multiply(team, product, {product, args["a"], args["b"], args["bias"], args.slot("c")}, args.workspace);
    };
    return test;
  }

  void for_each_handled(const Sizes& sizes, int64_t padding,
                        const std::function<void(const cpu::MatmulAlgorithm&, const Case&)>& use) {
    for (const cpu::MatmulAlgorithm* algorithm : cpu::matmul_algorithms()) {
      for (const Case& test : all_transposes(sizes, dice, padding)) {
        if (algorithm->handles(std::get<Matmul>(test.descriptor))) use(*algorithm, test);
      }
    }
  }
};

TEST_P(MatmulAlgorithms, MatchOnEveryHeightOfTileAndAcrossBlocks) {
  const auto check_by = [&](const cpu::MatmulAlgorithm& algorithm, const Case& test) { check(by(algorithm, 3, test)); };
  for (int64_t m = 1; m <= 14; ++m) {
    for_each_handled({m, dice.between(1, 70), dice.between(1, 70)}, dice.one_of({-1, 0, 3}), check_by);
  }
  for (const Sizes& sizes : {Sizes{37, 19, 1030}, {7, 1100, 70}, {270, 9, 41}}) for_each_handled(sizes, -1, check_by);
}

TEST_P(MatmulAlgorithms, GiveTheSameBitsOnAnyNumberOfThreads) {
  const std::shared_ptr<Backend> memory = make_cpu_backend(1);
  for (const Sizes& sizes : {Sizes{33, 210, 600}, {300, 21, 530}}) {
    for_each_handled(sizes, -1, [&](const cpu::MatmulAlgorithm& algorithm, const Case& test) {
      const Contents start = starting_contents(test);
      const Contents alone = run(*memory, by(algorithm, 1, test), start);
      for (const int threads : {2, 5}) {
        EXPECT_EQ(bit_difference(test, alone, run(*memory, by(algorithm, threads, test), start)), "") << algorithm.name;
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, MatmulAlgorithms, testing::Values(Target{"Cpu", Device::cpu}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ringlet::cases
