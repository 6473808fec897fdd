#include "kernels/cuda/ladder/ladder.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/conv/passes.h"
#include "kernels/cuda/ladder/kernels.h"

namespace ringlet::cuda::ladder {
namespace {

constexpr CudaOptions kSimt{Precision::fp32, Tier::simt};
constexpr CudaOptions kMma{Precision::bf16, Tier::mma};
constexpr CudaOptions kWgmma{Precision::bf16, Tier::wgmma};

// The mma tier would give a narrow layer to halo/.
constexpr Kernel kGeneralProduct{
    .convolve = [](const Device& device, const Conv& conv, const ConvViews& views, void* workspace) {
      convolve(device, conv, views.x, views.w, {}, views.y, {}, workspace);
    }};

constexpr Rung kRungs[] = {
    {Operation::matmul, "naive", "a thread for each element", kSimt, &kNaive},
    {Operation::matmul, "coalesced", "a warp reads neighbours", kSimt, &kCoalesced},
    {Operation::matmul, "shared_tiles", "a block reuses tiles in shared memory", kSimt, &kSharedTiles},
    {Operation::matmul, "register_tiles", "a thread reuses values in registers", kSimt, &kRegisterTiles},
    {Operation::matmul, "vector_loads", "a load moves 16 bytes", kSimt, &kVectorLoads},
    {Operation::matmul, "prefetch", "the next tiles load during the arithmetic", kSimt, &kPrefetch},
    {Operation::matmul, "simt", "a warp has a compact tile of its own", kSimt},
    {Operation::matmul, "tensor_cores", "a warp multiplies small matrices in one instruction", kMma, &kTensorCores},
    {Operation::matmul, "ldmatrix", "fragments come from shared tiles, four blocks at a time", kMma, &kLoadMatrix},
    {Operation::matmul, "mma", "several tiles are on their way, bypassing the registers", kMma},
    {Operation::matmul, "warpgroups", "four warps multiply straight from shared memory", kWgmma, &kWarpgroups},
    {Operation::matmul, "tma", "the copy engine fetches whole tiles", kWgmma, &kTma},
    {Operation::matmul, "producer", "one warp fetches ahead while the others multiply", kWgmma, &kProducer},
    {Operation::matmul, "wgmma", "blocks stay for many tiles, and clusters share their fetches", kWgmma},

    {Operation::convolution, "direct", "a thread for each output", kSimt, &kDirect},
    {Operation::convolution, "im2col", "stored patches make it a matmul", kSimt, &kIm2col},
    {Operation::convolution, "implicit_gemm", "the tile copy finds the patches in the images", kSimt, &kImplicitGemm},
    {Operation::convolution, "conv_simt", "that copy feeds the simt main loop", kSimt},
    {Operation::convolution, "conv_mma", "that copy feeds the mma main loop", kMma, &kGeneralProduct},
    {Operation::convolution, "conv_halo", "a narrow layer's pixels are copied once, and taps are offsets", kMma},
    {Operation::convolution, "conv_wgmma", "the copy engine finds the patches", kWgmma},
};

bool is_padded(View view) { return view.pitch == round_up(view.cols, 8); }

void require(const Rung& rung, bool holds, const char* limit) {
  if (!holds) throw Error(fmt::format("the rung {} {}", rung.name, limit));
}

struct RungMatmul final : OnDevice<MatmulKernels> {
  RungMatmul(const Device& device, const Rung& own) : OnDevice(device), rung(own) {}

  int64_t workspace_bytes(const Matmul& /*product*/) const override { return 0; }

  void multiply(const Matmul& product, View a, View b, View bias, Slot c, void* /*workspace*/) override {
    require(rung, !bias && product.act == Act::none && !c.accumulates(), "has no bias, activation or accumulation");
    require(rung, !product.transpose_a && !product.transpose_b, "takes no transposed factor");
    require(rung, is_padded(a) && is_padded(b) && is_padded(c.view),
            "needs rows that are padded to the next multiple of 8");
    require(rung, c.view.type == device_.storage(), "writes the type that it reads");
    rung.kernel->multiply(device_, a, b, c.view);
  }

  Rung rung;
};

struct RungConv final : OnDevice<ConvKernels> {
  RungConv(const Device& device, const Rung& own) : OnDevice(device), rung(own) {}

  ConvBytes bytes(const Conv& conv) const override {
    ConvBytes bytes = conv_kernels(device_)->bytes(conv);
    if (const auto own = rung.kernel->workspace_bytes) bytes.workspace = std::max(bytes.workspace, own(device_, conv));
    return bytes;
  }

  void forward(const Conv& conv, const ConvViews& views, void* workspace) override {
    require(rung, !views.bias && conv.act == Act::none && !conv.pools(), "has no bias, activation or pool");
    rung.kernel->convolve(device_, conv, views, workspace);
  }

  void backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients, void* workspace) override {
    conv_kernels(device_)->backward(conv, views, gradients, workspace);
  }

  Rung rung;
};

}  // namespace

std::span<const Rung> rungs() { return kRungs; }

const Rung& rung_named(std::string_view name) {
  std::string names;
  for (const Rung& rung : kRungs) {
    if (rung.name == name) return rung;
    names += fmt::format(" {}", rung.name);
  }
  throw Error(fmt::format("the ladder has no rung \"{}\", only:{}", name, names), Error::Cause::bad_input);
}

std::shared_ptr<Backend> make_backend(int index, const Rung& rung) {
  // Not through make_cuda_backend(), whose start-up check would show in a rung's counts.
  const Device device = describe_device(index, rung.options);
  if (rung.kernel == nullptr) return std::make_shared<GpuBackend>(index, device);
  return std::make_shared<GpuBackend>(index, device, [rung](const Device& on, Families& families) {
    if (rung.operation == Operation::matmul) families.matmul = std::make_shared<RungMatmul>(on, rung);
    if (rung.operation == Operation::convolution) families.conv = std::make_shared<RungConv>(on, rung);
    return fmt::format(", rung {}", rung.name);
  });
}

}  // namespace ringlet::cuda::ladder
