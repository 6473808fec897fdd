// The vendor tier against the reference. The libraries need a real GPU, but what we put round them (padding, sums into
// gradients, the ways round a missing kernel) also runs over a stand-in for them that is made of our own kernels.
#include "tests/kernels/cases/vendor.h"

#include <gmock/gmock.h>

#include <fstream>
#include <list>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/runtime/check.h"
#include "kernels/cuda/vendor/backend.h"
#include "tests/kernels/cases/compare.h"
#include "tests/kernels/cases/staged_case.h"
#include "tests/kernels/fixture.h"

namespace ringlet::cuda::vendor {
namespace {

constexpr bool kHasVendor = RINGLET_HAS_VENDOR;

View dense_view(void* data, const Images& shape, DType type) { return {data, type, shape.pixels(), shape.c, shape.c}; }

// Our kernels on a stream of their own, which takes turns with the caller's.
struct OwnKernels {
  cudaStream_t caller;
  std::shared_ptr<Backend> backend;

  void run(const std::function<void()>& enqueue) const {
    check(cudaStreamSynchronize(caller), "cudaStreamSynchronize");
    enqueue();
    backend->synchronize();
  }
};

class StandInPlan final : public ConvPlan {
 public:
  StandInPlan(const OwnKernels& own, const ConvPass& pass) : own_(own), pass_(pass) {}

  int64_t workspace_bytes() const override { return own_.backend->conv().bytes(pass_.conv).workspace; }

  void run(const ConvTensors& tensors, void* workspace) const override {
    Backend& backend = *own_.backend;
    const Conv& conv = pass_.conv;
    const DType type = backend.storage();
    const ConvViews views{dense_view(tensors.x, conv.in, type), dense_view(tensors.w, conv.weights(), type),
                          dense_view(tensors.bias, {1, 1, 1, conv.filters}, type),
                          dense_view(tensors.z, conv.unpooled(), type)};
    const View dw = dense_view(tensors.w, conv.weights(), DType::f32);
    const cases::Buffer unrounded(backend, dw.bytes(), cases::Memory::bare);
    own_.run([&] {
      if (pass_.pass == Pass::forward) {
        backend.conv().forward(conv, views, workspace);
      } else if (pass_.pass == Pass::data_gradient) {
        backend.conv().backward(conv, views, {.dy = views.y, .dx = overwrite(views.x)}, workspace);
      } else if (pass_.result == DType::f32) {
        backend.conv().backward(conv, views, {.dy = views.y, .dw = overwrite(dw)}, workspace);
      } else {
        const View wide = dense_view(unrounded.data(), conv.weights(), DType::f32);
        backend.conv().backward(conv, views, {.dy = views.y, .dw = overwrite(wide)}, workspace);
        backend.elementwise().convert(wide, views.w);
      }
    });
  }

 private:
  const OwnKernels& own_;
  ConvPass pass_;
};

// One that is not `rich` has no epilogues, and no weight gradient that is wider than its inputs.
class StandIn final : public Libraries {
 public:
  template <bool kRich>
  static Libraries* make(cudaStream_t stream, Precision precision) {
    return new StandIn({stream, make_cuda_backend(0, {precision})}, kRich);
  }

  std::string versions() const override { return "a stand-in"; }

  // Row by row, to leave the padding alone.
  bool matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) override {
    if (!rich_ && (bias || matmul.act != Act::none)) return false;
    const Matmul one_row{1, matmul.n, matmul.k, false, matmul.transpose_b, matmul.act};
    own_.run([&] {
      for (int64_t row = 0; row < matmul.m; ++row) {
        const Slot result{c.view.range(row * c.view.pitch, matmul.n), c.mode};
        own_.backend->matmul().multiply(one_row, a.some_rows(row, 1), b, bias, result, workspace);
      }
    });
    return true;
  }

  const ConvPlan* plan(const ConvPass& pass) override {
    if (!rich_ && (pass.bias || pass.result != own_.backend->storage())) return nullptr;
    return &plans_.emplace_back(own_, pass);
  }

 private:
  StandIn(OwnKernels own, bool rich) : own_(std::move(own)), rich_(rich) {}

  OwnKernels own_;
  bool rich_;
  std::list<StandInPlan> plans_;
};

struct Variant {
  const char* name;
  Precision precision;
  MakeLibraries stand_in = nullptr;  // Null for the real libraries.
};

void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.name; }

class VendorTier : public testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    const CudaOptions options{GetParam().precision, Tier::vendor};
    if (const std::string why = cases::why_no_gpu(options); !why.empty()) GTEST_SKIP() << why;
    if (GetParam().stand_in != nullptr) {
      backend = make_backend(0, describe_device(0, options), GetParam().stand_in);
    } else if (cases::is_simulated(find_gpus().gpus.front())) {
      GTEST_SKIP() << "cuBLASLt and cuDNN need a real GPU";
    } else if (!kHasVendor) {
      GTEST_SKIP() << "This build has no cuDNN";
    } else {
      backend = make_cuda_backend(0, options);
    }
  }

  static cases::Case adapted(const cases::Case& test) {
    return cases::with_vendor_rounding(cases::at_precision(test, GetParam().precision), GetParam().precision);
  }
  void expect_right(const cases::Case& test) const { cases::expect_as_reference(*backend, adapted(test)); }

  std::shared_ptr<Backend> backend;
};

class VendorLibraries : public VendorTier {};

TEST_P(VendorTier, MatmulMatchesWithItsEpilogueAndClearsThePadding) {
  expect_right(cases::matmul({.m = 2, .n = 10, .k = 21, .transpose_b = true, .act = Act::relu},
                             {.bias = true, .mode = Write::overwrite}));
  expect_right(cases::matmul({2, 13, 9}, {.mode = Write::accumulate, .f32_output = true}));
}

TEST_P(VendorTier, ConvMatchesWithAndWithoutPaddedFilters) {
  constexpr Write kAdd = Write::accumulate;
  for (const Conv& conv : {Conv{{1, 4, 5, 5}, 10, {2, 1, 1}, Act::relu, {2, 2}}, Conv{{2, 4, 3, 3}, 8, {2}}}) {
    expect_right(cases::conv_forward(conv));
    expect_right(cases::conv_backward(conv));
    expect_right(cases::conv_backward(conv, {true, kAdd, kAdd, kAdd}));
  }
}

TEST_P(VendorLibraries, MatmulMatchesWithEveryTranspose) {
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      expect_right(cases::matmul({131, 259, 37, transpose_a, transpose_b, Act::relu}, {true, Write::accumulate}));
      expect_right(cases::matmul({32, 10, 4096, transpose_a, transpose_b}, {.f32_output = true}));
      expect_right(cases::matmul({19, 3, 21, transpose_a, transpose_b}, {.bias = true, .padding = 1}));
    }
  }
}

TEST_P(VendorLibraries, ConvMatchesAtTheNetworksChannels) {
  const std::vector<Conv> convs = {
      {{4, 28, 28, 1}, 32, {5, 1, 2}, Act::relu, {2, 2}},    // cnn
      {{4, 14, 14, 32}, 64, {5, 1, 2}, Act::relu, {2, 2}},   //
      {{2, 63, 63, 3}, 64, {11, 4, 2}, Act::relu, {3, 2}},   // alexnet
      {{2, 13, 13, 192}, 384, {3, 1, 1}, Act::relu},         //
      {{2, 14, 14, 90}, 110, {3, 1, 1}, Act::relu, {2, 2}},  // flowers
      {{2, 9, 11, 30}, 60, {{2, 3}, {1, 2}, {1, 0}}},        // Tells height from width.
  };
  for (const Conv& conv : convs) {
    expect_right(cases::conv_forward(conv));
    expect_right(cases::conv_backward(conv));
  }
}

TEST_P(VendorLibraries, AGraphReplaysTheSameBits) {
  const Conv conv{{4, 14, 14, 30}, 60, {3, 1, 1}, Act::relu, {2, 2}};
  for (const cases::Case& test : {adapted(cases::conv_forward(conv)), adapted(cases::conv_backward(conv)),
                                  adapted(cases::matmul({32, 100, 3000}, {.bias = true}))}) {
    const cases::Contents start = cases::starting_contents(test);
    const cases::Contents eager = cases::run(*backend, test, start);
    const cases::StagedCase staged(*backend, test, start, cases::Memory::guarded);
    const std::function<void()> replay = backend->capture([&] { staged.call(); });
    replay();
    EXPECT_EQ(cases::bit_difference(test, eager, staged.contents()), "");
  }
}

const auto kStandIns = testing::Values(Variant{"CudaRichFp32", Precision::fp32, StandIn::make<true>},
                                       Variant{"CudaPlainBf16", Precision::bf16, StandIn::make<false>});
const auto kReal =
    testing::Values(Variant{"CudaVendorFp32", Precision::fp32}, Variant{"CudaVendorTf32", Precision::tf32},
                    Variant{"CudaVendorBf16", Precision::bf16});

INSTANTIATE_TEST_SUITE_P(StandIn, VendorTier, kStandIns, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, VendorTier, kReal, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, VendorLibraries, kReal, testing::PrintToStringParamName());

bool has_loaded(const std::string& library) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(library) != std::string::npos) return true;
  }
  return false;
}

// In a new process, since other tests may have asked.
TEST(VendorModuleDeathTest, TheLibrariesAreLoadedOnlyWhenAskedFor) {
  if (!kHasVendor) GTEST_SKIP() << "This build has no cuDNN";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto watch = [] {
    const bool before = has_loaded("libcublas") || has_loaded("libcudnn");
    open_module();
    std::_Exit(!before && has_loaded("libcublas") && has_loaded("libcudnn") ? 0 : 1);
  };
  EXPECT_EXIT(watch(), testing::ExitedWithCode(0), "");
}

TEST(VendorModule, ABuildWithoutItSaysWhatIsMissing) {
  if (kHasVendor) GTEST_SKIP() << "This build has cuDNN";
  EXPECT_THAT(open_module, testing::ThrowsMessage<Error>(testing::HasSubstr("needs cuBLASLt and cuDNN 9")));
}

}  // namespace
}  // namespace ringlet::cuda::vendor
