// Launches every tuned CUDA kernel on aligned shapes, so that tools/audit_kernels.py can read what gpusim counted.
// It needs a Hopper GPU, the only kind that has every tier.
#include <vector>

#include "kernels/cuda/backend.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/cases/table.h"

namespace ringlet::cases {
namespace {

constexpr int kWholeGpu = 132;   // Multiprocessors.
constexpr int kBestFitTile = 1;  // With one, the tile that fits a product best wins however small the product is.

void launch(const std::vector<Case>& tests, const CudaOptions& options, int multiprocessors) {
  const std::shared_ptr<Backend> backend = cuda::make_backend(0, multiprocessors, options);
  for (const Case& fp32 : tests) {
    const Case test = at_precision(fp32, options.precision);
    run(*backend, test, starting_contents(test), Memory::bare);
  }
}

// A matmul for each tile and transpose, and for each number of channels a convolution whose images are too narrow for
// halo/.
std::vector<Case> products(const std::vector<Extent>& tiles, const std::vector<int64_t>& channels) {
  constexpr int64_t kDepth = 256;
  std::vector<Case> tests;
  for (const Extent& tile : tiles) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) {
        tests.push_back(matmul({tile.h, tile.w, kDepth, transpose_a, transpose_b, Act::relu}, {.bias = true}));
      }
    }
  }
  for (const int64_t c : channels) tests.push_back(conv_backward({{2, 16, 4, c}, c, {3, 1, 1}}));
  return tests;
}

// Each pass of a dense layer and of a convolution at the size of every tile, and a strided convolution.
std::vector<Case> wgmma_tiles() {
  constexpr int64_t kDepth = 256;
  std::vector<Case> tests{conv_backward({{2, 16, 16, 128}, 128, {3, 2, 1}})};
  for (const Extent& tile : {Extent{64, 128}, {64, 256}, {128, 128}, {128, 256}, {192, 64}, {192, 128}, {192, 192}}) {
    tests.push_back(matmul({tile.h, tile.w, kDepth, false, true, Act::relu}, {.bias = true}));
    tests.push_back(matmul({tile.h, tile.w, kDepth}));
    tests.push_back(matmul({tile.h, tile.w, kDepth, true}, {.f32_output = true}));
    tests.push_back(conv_forward({{1, tile.h / 8, 8, kDepth}, tile.w, {1}}));
    tests.push_back(conv_backward({{1, tile.h / 8, 8, tile.w}, kDepth, {1}}, {.dw = Write::skip}));
    tests.push_back(conv_backward({{1, kDepth / 8, 8, tile.w}, tile.h, {1}}, {.dx = Write::skip}));
  }
  return tests;
}

std::vector<Case> first_layers() {
  const ConvBackwardOptions no_dx{.dx = Write::skip};
  return {conv_backward({{2, 16, 16, 1}, 32, {5, 1, 2}, Act::relu, {2, 2}}, no_dx),
          conv_backward({{2, 35, 35, 1}, 64, {11, 4, 2}}, no_dx),
          conv_backward({{1, 19, 224, 3}, 64, {11, 4, 2}}, no_dx),
          conv_backward({{1, 4, 224, 3}, 16, {3, 1, 1}}, no_dx)};
}

// Each of halo/'s kernels. A block reads a first layer's weights once, by element, so there it gets many tiles.
std::vector<Case> narrow_layers() {
  std::vector<Case> tests;
  for (const int64_t width : {16, 32, 64}) {
    for (const Window& pool : {Window{}, kPool2}) {
      tests.push_back(conv_backward({{1, 16, 32, width}, 32, kSame3, Act::relu, pool}));
      tests.push_back(conv_backward({{1, 16, 32, 16}, width, kSame3, Act::relu, pool}));
      tests.push_back(conv_backward({{1, 64, 224, 3}, width, kSame3, Act::relu, pool}, {.dx = Write::skip}));
    }
  }
  tests.push_back(conv_backward({{1, 14, 14, 32}, 64, kSame5, Act::relu, kPool2}));
  return tests;
}

std::vector<Case> streams() {
  const Images images{4, 16, 16, 64};
  const View shape = matrix(images);
  const UpdateOptions update{.working = true};
  std::vector<Case> tests{
      convert(shape, DType::bf16),
      convert(shape, DType::f32),
      add(shape),
      bias_act(shape, true, Act::relu),
      relu_backward(shape),
      dropout(shape, {.rate = 0.5F, .samples = images.n}, {}),
      column_sums(shape),
      sum_squares(shape),
      cross_entropy_forward(matrix(64, 1024)),
      cross_entropy_backward(matrix(64, 1024)),
      prepare_batch({{16, 32, 32, 1}, 32}, 64),
      prepare_batch({{2, 28, 28, 1}, 64}),
      standardize(matrix(4096, 3), 3),
      norm_backward(images, {.residual = true}),
      sgd(shape.stored(), {.momentum = 0.9F}, update),
      adam(shape.stored(), {}, update),
  };
  for (const Window& pool : {Window{}, Window{2, 2}, Window{3, 2}}) {
    tests.push_back(
        conv_backward({images, 2 * images.c, {1}, Act::relu, pool}, {.dx = Write::skip, .dw = Write::skip}));
    if (pool.size == 0) continue;
    tests.push_back(max_pool_backward({images, pool}));
    tests.push_back(avg_pool_forward({images, pool}));
    tests.push_back(avg_pool_backward({images, pool}));
  }
  return tests;
}

}  // namespace
}  // namespace ringlet::cases

int main() {
  using namespace ringlet;
  using namespace ringlet::cases;
  constexpr CudaOptions kSimt{Precision::fp32, Tier::simt};
  constexpr CudaOptions kMmaTf32{Precision::tf32, Tier::mma};
  constexpr CudaOptions kMmaBf16{Precision::bf16, Tier::mma};
  constexpr CudaOptions kWgmma{Precision::bf16, Tier::wgmma};

  for (const CudaOptions& options : {kSimt, kMmaTf32, kMmaBf16}) {
    launch(products({256, 64, {32, 128}}, {32, 64, 128}), options, kBestFitTile);
    launch(first_layers(), options, kBestFitTile);
  }
  launch(narrow_layers(), kMmaBf16, kBestFitTile);
  launch(wgmma_tiles(), kWgmma, kBestFitTile);
  launch({matmul({.m = 32, .n = 256, .k = 2048, .transpose_b = true})}, kWgmma, kWholeGpu);  // Its sums are split.
  for (const CudaOptions& options : {kSimt, kMmaBf16}) launch(streams(), options, kWholeGpu);
}
