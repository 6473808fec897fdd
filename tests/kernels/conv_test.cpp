#include <algorithm>

#include "kernels/carver.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cases {
namespace {

// Both passes. Forward gets a case of its own because backward's inputs may be too round to show lost precision.
std::vector<Case> both_passes(const std::vector<Conv>& convs, Dice& dice) {
  const auto any_mode = [&] { return dice.one_of({Write::overwrite, Write::accumulate}); };
  std::vector<Case> tests;
  for (const Conv& conv : convs) {
    tests.push_back(conv_forward(conv));
    tests.push_back(conv_backward(conv, {true, any_mode(), any_mode(), any_mode()}));
  }
  return tests;
}

// Sums of these products are exact even in bf16.
Case with_whole_factors(const Case& test) {
  return refilled(refilled(test, "x", integers(-1, 1)), "w", integers(-1, 1));
}

// The same work as conv_backward(conv) and its forward pass, by one kernel after another.
class UnfusedConv {
 public:
  UnfusedConv(const Backend& backend, const Conv& conv, void* memory)
      : conv_(conv), plain_{conv.in, conv.filters, conv.window} {
    Carver carver(memory);
    activations_ = carver.matrix(conv.unpooled().pixels(), conv.filters, backend.storage());
    sums_ = carver.matrix(activations_.rows, conv.filters, backend.storage());
    gradient_ = carver.matrix(activations_.rows, conv.filters, backend.storage());
    winners_ = carver.matrix(conv.out().pixels(), conv.filters, DType::u8);
    const ConvBytes bytes = backend.conv().bytes(plain_);
    saved_ = carver.take<std::byte>(bytes.saved);
    workspace_ = carver.take<std::byte>(std::max(bytes.workspace, backend.reduce().workspace_bytes(gradient_)));
    bytes_ = carver.used();
  }

  int64_t bytes() const { return bytes_; }

  void run(Backend& backend, const Arguments& args) const {
    const ConvViews views{args["x"], args["w"], {}, sums_, saved_};
    exact_conv_forward(backend, plain_, views, workspace_);
    backend.elementwise().bias_act(sums_, args["bias"], conv_.act, activations_);
    backend.pooling().max_forward(conv_.max_pool(), activations_, args["y"], winners_);

    backend.pooling().max_backward(conv_.max_pool(), args["dy"], winners_, overwrite(gradient_));
    backend.elementwise().relu_backward(activations_, gradient_, overwrite(gradient_));
    backend.reduce().column_sums(gradient_, args.slot("dbias"), workspace_);
    backend.conv().backward(plain_, views, {gradient_, args.slot("dx"), args.slot("dw")}, workspace_);
  }

 private:
  Conv conv_;
  Conv plain_;
  View sums_;
  View activations_;
  View gradient_;
  View winners_;
  void* saved_;
  void* workspace_;
  int64_t bytes_;
};

TEST_P(Products, ConvMatchesOnRandomShapes) {
  for (int round = 0; round < 40; ++round) {
    const Window window{any_extent(1, 4), any_extent(1, 3), any_extent(0, 2)};
    const Images in{dice.between(1, 3), window.size.h + dice.between(0, 7), window.size.w + dice.between(0, 7),
                    dice.one_of({1, 2, 3, 4, 5, 8, 17, 30})};
    Conv conv{in, dice.one_of({1, 2, 3, 4, 7, 16, 30, 37}), window, any_act()};
    if (dice.coin()) conv.pool = any_pool(conv.unpooled());
    const bool bias = dice.coin();
    check(conv_forward(conv, bias));
    check(conv_backward(conv, {bias, any_mode(), any_mode(), bias ? any_mode() : Write::skip}));
  }
}

TEST_P(Products, ConvMatchesOnOddGeometry) {
  const std::vector<Conv> convs = {
      {{1, 1, 1, 1}, 1, {1}},
      {{2, 11, 12, 5}, 9, {2, {5, 3}}},                        // Strides that skip inputs.
      {{2, 3, 4, 3}, 10, {2, 1, {3, 4}}, Act::relu},           // Outputs that see only padding.
      {{2, 4, 3, 8}, 6, {1, 3, 2}},                            // Both.
      {{1, 2, 3, 6}, 5, {7, 1, 3}},                            // A window larger than the image.
      {{3, 5, 6, 10}, 12, {{5, 6}}},                           // One output pixel.
      {{2, 9, 9, 6}, 7, {{1, 7}, 1, {0, 3}}},                  // One row.
      {{2, 9, 9, 6}, 7, {{7, 1}, {2, 1}, {3, 0}}},             // One column.
      {{2, 7, 9, 3}, 30, kSame3, Act::relu, kPool2},           // A row and a column that no pool covers.
      {{2, 8, 8, 30}, 3, kSame3, Act::none, {3, 1, 1}},        // Every pixel in up to nine pools.
      {{1, 17, 15, 1}, 5, kSame3, Act::none, {{17, 15}, 15}},  // The largest pool.
  };
  for (const Case& test : both_passes(convs, dice)) check(test);
}

// Small whole numbers tie often, and in bf16 their sums are rounded into further ties.
TEST_P(Products, ConvPoolsTiesAsASeparatePoolDoes) {
  const Case test = with_whole_factors(conv_backward({{2, 7, 10, 8}, 12, kSame3, Act::none, kPool2}));
  check(refilled(test, "bias", integers(0, 1024)));
}

TEST_P(Products, ConvBackwardWritesOnlyTheGradientsAskedFor) {
  static constexpr auto kModes = {Write::skip, Write::overwrite, Write::accumulate};
  for (const Write dx : kModes) {
    for (const Write dw : kModes) {
      for (const Write dbias : kModes) {
        const Conv conv{{2, 4, 5, dice.one_of({3, 6})}, 10, kSame3, any_act(), dice.one_of({Window{}, kPool2})};
        check(conv_backward(conv, {true, dx, dw, dbias}));
      }
    }
  }
}

TEST_P(Products, ConvMatchesAtTheNetworksChannels) {
  const std::vector<Conv> convs = {
      {{2, 12, 12, 1}, 32, kSame5, Act::relu, kPool2},  // cnn
      {{2, 6, 6, 32}, 64, kSame5, Act::relu, kPool2},
      {{1, 23, 23, 1}, 64, {11, 4, 2}, Act::relu, kPool3},  // alexnet
      {{1, 23, 23, 3}, 64, {11, 4, 2}, Act::relu, kPool3},
      {{1, 3, 3, 64}, 192, kSame5, Act::relu, kPool3},
      {{2, 9, 9, 3}, 16, kSame3, Act::relu},  // flowers
      {{2, 8, 8, 16}, 30, kSame3, Act::relu, kPool2},
      {{2, 6, 6, 30}, 60, kSame3, Act::relu, kPool2},
      {{1, 4, 4, 60}, 90, kSame3, Act::relu, kPool2},
      {{1, 4, 4, 90}, 110, kSame3, Act::relu, kPool2},
      {{1, 3, 3, 110}, 130, kSame3, Act::relu},
      {{1, 3, 3, 130}, 40, kSame3, Act::relu},
  };
  for (const Case& test : both_passes(convs, dice)) check(test);
}

TEST_P(Products, ConvMatchesAcrossTilesAndSplitSums) {
  const std::vector<Conv> convs = {
      {{5, 19, 21, 3}, 10, kSame3},
      {{3, 13, 11, 10}, 70, kSame3, Act::relu, kPool3},
      {{2, 13, 12, 70}, 135, {1}},
      {{2, 17, 18, 12}, 20, {3, 2, 1}},
  };
  for (const Case& test : both_passes(convs, dice)) check(test);
}

TEST_P(Products, FusedConvEqualsTheUnfusedKernels) {
  for (const Conv& conv :
       {Conv{{2, 10, 10, 1}, 32, kSame5, Act::relu, kPool2}, Conv{{2, 7, 9, 30}, 20, kSame3, Act::relu, kPool3}}) {
    const Case fused = adapted(with_whole_factors(conv_backward(conv)));  // Unfused, sums are stored before the bias.
    Case unfused = fused;
    unfused.scratch = [=](const Backend& backend) { return ConvBytes{UnfusedConv(backend, conv, nullptr).bytes()}; };
    unfused.prepare = {};
    unfused.call = [=](Backend& backend, const Arguments& args) {
      UnfusedConv(backend, conv, args.workspace).run(backend, args);
    };
    const Contents start = starting_contents(fused);
    for_each_backend([&](Backend& backend) {
      EXPECT_EQ(difference(fused, run(backend, unfused, start), run(backend, fused, start)), "");
    });
  }
}

TEST_P(LargeProducts, ConvMatchesOnWideLayers) {
  const std::vector<Conv> convs = {
      {{1, 7, 7, 192}, 384, kSame3, Act::relu},
      {{1, 5, 5, 384}, 256, kSame3, Act::relu},
      {{2, 5, 5, 256}, 256, kSame3, Act::relu, kPool3},
      {{5, 14, 14, 32}, 64, kSame5, Act::relu, kPool2},
      {{2, 13, 15, 110}, 130, kSame3},
  };
  for (const Case& test : both_passes(convs, dice)) check(test);
}

TEST_P(LargeProducts, ConvMatchesOnBatchesOfSeveralMegabytes) {
  const std::vector<Conv> convs = {
      {{67, 28, 28, 1}, 32, kSame5, Act::relu, kPool2},  // Many small images.
      {{2, 224, 224, 3}, 16, kSame3, Act::relu},         // Images larger than a cache.
      {{1, 90, 110, 60}, 10, kSame3, Act::relu, kPool2}, {{3, 131, 131, 1}, 64, {11, 4, 2}, Act::relu, kPool3},
      {{7, 61, 67, 30}, 12, {{2, 3}, {1, 2}, 1}},
  };
  for (const Case& test : both_passes(convs, dice)) check(test);
}

}  // namespace
}  // namespace ringlet::cases
