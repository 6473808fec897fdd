// The kernels for narrow convolutions, in kernels/cuda/conv/halo/.
#include <gmock/gmock.h>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/conv/halo/launch.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"
#include "tests/kernels/gpus.h"

namespace ringlet::cases {
namespace {

constexpr CudaOptions kBf16{Precision::bf16, Tier::mma};

bool takes_all_passes(const cuda::Device& device, const Conv& conv) {
  const Slot dx = conv.in.c > 4 ? overwrite({}) : Slot{};
  return cuda::halo::takes_backward(device, conv, {}, {.dx = dx, .dw = overwrite({})});
}

TEST(HaloRule, TakesTheNarrowLayersOfOurNetworksOnA100AndH100) {
  const std::vector<Conv> convs = {
      {{128, 28, 28, 1}, 32, kSame5, Act::relu, kPool2},  // cnn
      {{128, 14, 14, 32}, 64, kSame5, Act::relu, kPool2},
      {{32, 224, 224, 1}, 64, {11, 4, 2}},  // alexnet
      {{32, 224, 224, 3}, 64, {11, 4, 2}},
      {{32, 224, 224, 3}, 16, kSame3, Act::relu},  // flowers
      {{32, 224, 224, 16}, 30, kSame3, Act::relu, kPool2},
      {{32, 112, 112, 30}, 60, kSame3, Act::relu, kPool2},
      {{32, 224, 224, 3}, 64, {7, 2, 3}},  // A ResNet's first stage.
      {{32, 56, 56, 64}, 64, kSame3},
  };
  for (const cuda::SharedMemory& shared : {cases::kA100Shared, cases::kH100Shared}) {
    for (const Conv& conv : convs) {
      EXPECT_TRUE(takes_all_passes({.multiprocessors = 100, .shared = shared, .options = kBf16}, conv))
          << conv_forward(conv).name() << " in " << shared.per_block;
    }
  }
}

TEST(HaloRule, LeavesWeightsThatDoNotFitInSharedMemory) {
  const Conv conv{{128, 14, 14, 32}, 64, kSame5};
  EXPECT_FALSE(takes_all_passes({.multiprocessors = 100, .shared = cases::kL4Shared, .options = kBf16}, conv));
}

class Halo : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (const std::string why = why_no_gpu(GetParam().options); !why.empty()) GTEST_SKIP() << why;
  }

  // With one multiprocessor a block takes tile after tile. With many, the weight gradient has many parts.
  static void check(const Case& test, int multiprocessors) {
    const Conv& conv = std::get<Conv>(test.descriptor);
    ASSERT_TRUE(takes_all_passes(cuda::describe_device(0, GetParam().options), conv)) << test.name();
    expect_as_reference(*cuda::make_backend(0, multiprocessors, GetParam().options),
                        at_precision(test, Precision::bf16));
  }

  void check_all_passes(const Conv& conv, int multiprocessors) {
    const auto any_mode = [&] { return dice.one_of({Write::overwrite, Write::accumulate}); };
    check(conv_forward(conv, dice.coin()), multiprocessors);
    check(conv_backward(conv, {true, conv.in.c > 4 ? any_mode() : Write::skip, any_mode(), any_mode()}),
          multiprocessors);
  }

  Dice dice;
};

INSTANTIATE_TEST_SUITE_P(, Halo,
                         testing::Values(Target{"CudaBf16", Device::cuda, kBf16},
                                         Target{"CudaWgmma", Device::cuda, {Precision::bf16, Tier::wgmma}}),
                         testing::PrintToStringParamName());

TEST_P(Halo, MatchesAtEveryWidthAndFromEverySource) {
  for (const Window& pool : {Window{}, kPool2}) {
    for (const auto& [channels, filters] : {std::pair(3, 9), {1, 30}, {2, 37}, {7, 60}, {30, 16}, {41, 20}}) {
      check_all_passes({{1, 5, 19, channels}, filters, kSame3, Act::relu, pool}, 1);
    }
  }
}

TEST_P(Halo, MatchesOnRandomShapes) {
  for (int round = 0; round < 16; ++round) {
    const int64_t channels = dice.one_of({1, 2, 3, 4, 5, 16, 17});
    const auto extent = [&](int64_t low, int64_t high) {
      return Extent(dice.between(low, high), dice.between(low, high));
    };
    const Window window{extent(1, 4), channels > 4 ? 1 : extent(1, 4), extent(0, 4)};
    const Images in{dice.between(1, 2), window.size.h + window.stride.h * dice.between(1, 18),
                    window.size.w + window.stride.w * dice.between(7, 18), channels};
    check_all_passes(
        {in, dice.one_of({5, 8, 17}), window, dice.one_of({Act::none, Act::relu}), dice.one_of({Window{}, kPool2})},
        dice.one_of({1, kH100Multiprocessors}));
  }
}

TEST_P(Halo, MatchesWhenABlockTakesManyTilesAndWhenThereAreManyParts) {
  for (const int multiprocessors : {1, kH100Multiprocessors}) {
    check_all_passes({{19, 4, 9, 8}, 8, kSame3, Act::relu}, multiprocessors);
    check_all_passes({{19, 4, 9, 1}, 8, kSame5, Act::relu, kPool2}, multiprocessors);
  }
}

// On sm_80 these fit only shorter tiles, and their terms take more than one team.
TEST_P(Halo, MatchesWithLargeFilters) {
  if (cuda::describe_device(0, GetParam().options).shared.per_block < kA100Shared.per_block)
    GTEST_SKIP() << "this GPU has too little shared memory for them, and gives them to the general kernels";
  check_all_passes({{1, 14, 8, 32}, 64, kSame5, Act::relu, kPool2}, 1);
  check_all_passes({{1, 63, 39, 3}, 64, {11, 4, 2}, Act::relu}, 1);
}

TEST_P(Halo, PoolsTiesAsASeparatePoolDoes) {
  const Case test = conv_backward({{1, 7, 18, 8}, 12, kSame3, Act::none, kPool2});
  check(refilled(refilled(refilled(test, "x", integers(-1, 1)), "w", integers(-1, 1)), "bias", integers(0, 1024)), 1);
}

TEST_P(Halo, LetsNanThroughAndKeepsThePaddingZero) {
  for (const Window& pool : {Window{}, kPool2}) {
    check(with_special_values(conv_forward({{1, 6, 18, 9}, 5, {1}, Act::relu, pool}), "x"), 1);
  }
}

TEST_P(Halo, WritesOnlyTheGradientsAskedFor) {
  const Conv conv{{1, 4, 9, 6}, 10, kSame3, Act::relu, kPool2};
  check(conv_backward(conv, {true, Write::overwrite, Write::skip, Write::skip}), 1);
  check(conv_backward(conv, {true, Write::skip, Write::overwrite, Write::skip}), 1);
  check(conv_backward(conv, {true, Write::skip, Write::skip, Write::overwrite}), 1);
}

// The general kernels then go backward from our winners, closed ReLUs included.
TEST_P(Halo, HandsAFirstLayersDataGradientOver) {
  check(conv_backward({{2, 7, 9, 3}, 30, kSame3, Act::relu, kPool2}), 1);
}

}  // namespace
}  // namespace ringlet::cases
