#include "kernels/cuda/hopper/startup_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <random>
#include <set>

#include "kernels/bf16.h"
#include "kernels/carver.h"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/runtime/check.h"

namespace ringlet::cuda::hopper {
namespace {

constexpr std::array kPasses{"forward pass", "data gradient", "weight gradient"};
using Results = std::array<std::vector<float>, kPasses.size()>;

// Rows and columns of a layer's tensors, and the bytes of its workspace.
struct Sizes {
  Extent x;
  Extent w;
  Extent y;
  int64_t workspace;
};

struct Tensors {
  View x;
  View w;
  View bias;
  View dy;
  View y;
  View dx;
  View dw;
  void* workspace;

  Tensors(const Sizes& sizes, Carver& carver)
      : x(carver.matrix(sizes.x.h, sizes.x.w, DType::bf16)),
        w(carver.matrix(sizes.w.h, sizes.w.w, DType::bf16)),
        bias(carver.matrix(1, sizes.y.w, DType::bf16)),
        dy(carver.matrix(sizes.y.h, sizes.y.w, DType::bf16)),
        y(carver.matrix(sizes.y.h, sizes.y.w, DType::bf16)),
        dx(carver.matrix(sizes.x.h, sizes.x.w, DType::bf16)),
        dw(carver.matrix(sizes.w.h, sizes.w.w, DType::f32)),
        workspace(carver.take<std::byte>(sizes.workspace)) {}
};

Sizes sizes_of(const Backend& backend, const Matmul& forward) {
  const auto [dx, dw] = gradients_of(forward);
  return {{forward.m, forward.k},
          {forward.n, forward.k},
          {forward.m, forward.n},
          std::max({backend.matmul().workspace_bytes(forward), backend.matmul().workspace_bytes(dx),
                    backend.matmul().workspace_bytes(dw)})};
}

Sizes sizes_of(const Backend& backend, const Conv& conv) {
  return {{conv.in.pixels(), conv.in.c},
          {conv.weights().pixels(), conv.in.c},
          {conv.out().pixels(), conv.filters},
          backend.conv().bytes(conv).workspace};
}

void enqueue(Backend& backend, const Matmul& forward, const Tensors& t) {
  const auto [dx, dw] = gradients_of(forward);
  backend.matmul().multiply(forward, t.x, t.w, t.bias, overwrite(t.y), t.workspace);
  backend.matmul().multiply(dx, t.dy, t.w, {}, overwrite(t.dx), t.workspace);
  backend.matmul().multiply(dw, t.dy, t.x, {}, overwrite(t.dw), t.workspace);
}

void enqueue(Backend& backend, const Conv& conv, const Tensors& t) {
  const ConvViews views{t.x, t.w, t.bias, t.y};
  backend.conv().forward(conv, views, t.workspace);
  backend.conv().backward(conv, views, {.dy = t.dy, .dx = overwrite(t.dx), .dw = overwrite(t.dw)}, t.workspace);
}

// Small whole numbers, so that every sum is exact in whatever order it is made.
void fill(Backend& backend, View view, std::minstd_rand& random) {
  std::vector<uint16_t> values(view.stored());
  for (int64_t row = 0; row < view.rows; ++row) {
    std::generate_n(&values[row * view.pitch], view.cols,
                    [&] { return to_bf16(static_cast<float>(random() % 7) - 3); });
  }
  // Backend::upload() would first lock 48 MiB of pages, which takes longer than all of this check.
  auto* const stream = static_cast<cudaStream_t>(backend.stream());
  check(cudaMemcpyAsync(view.data, values.data(), view.bytes(), cudaMemcpyHostToDevice, stream), "cudaMemcpyAsync");
  backend.synchronize();
}

std::vector<float> values_of(Backend& backend, View view) {
  std::vector<float> values(view.stored());
  if (view.type == DType::f32) {
    backend.download(view.data, values.data(), view.bytes());
  } else {
    std::vector<uint16_t> rounded(view.stored());
    backend.download(view.data, rounded.data(), view.bytes());
    std::ranges::transform(rounded, values.begin(), from_bf16);
  }
  return values;
}

template <class Layer>
Results results_of(Backend& backend, const Layer& layer) {
  const Sizes sizes = sizes_of(backend, layer);
  const std::shared_ptr<void> memory(backend.allocate(bytes_for<Tensors>(sizes)),
                                     [&](void* address) { backend.release(address); });
  Carver carver(memory.get());
  const Tensors t(sizes, carver);
  std::minstd_rand random;
  for (const View input : {t.x, t.w, t.bias, t.dy}) fill(backend, input, random);
  for (const View output : {t.y, t.dx, t.dw}) backend.zero(output);  // The other tier's results may still lie here.
  enqueue(backend, layer, t);
  return {values_of(backend, t.y), values_of(backend, t.dx), values_of(backend, t.dw)};
}

template <class Probes>
void compare(int index, const MakeBackend& make_suspect, const Probes& probes, const char* kind) {
  for (const auto& [layer, multiprocessors] : probes) {
    const Results expected = results_of(*make_backend(index, multiprocessors, {Precision::bf16, Tier::mma}), layer);
    try {
      const Results found = results_of(*make_suspect(multiprocessors), layer);
      for (size_t pass = 0; pass < kPasses.size(); ++pass) {
        const auto [right, wrong] = std::ranges::mismatch(expected.at(pass), found.at(pass));
        if (right == expected.at(pass).end()) continue;
        throw Error(fmt::format("the {} of a small {} has {} at element {}, where the mma kernels give {}",
                                kPasses.at(pass), kind, *wrong, right - expected.at(pass).begin(), *right));
      }
    } catch (const Error& error) {
      throw Error(
          fmt::format("the wgmma kernels failed their start-up check on GPU {}: {}; use --kernels mma, and "
                      "report this with the output of `ringlet doctor`",
                      index, error.what()));
    }
  }
}

}  // namespace

void check_against_mma(int index, const MakeBackend& make_suspect) {
  compare(index, make_suspect, kDenseProbes, "dense layer");
  compare(index, make_suspect, kConvProbes, "convolution");
}

void check_once(int index) {
  static std::mutex mutex;
  static std::set<int> passed;
  const std::scoped_lock lock(mutex);
  if (passed.contains(index)) return;
  check_against_mma(
      index, [=](int multiprocessors) { return make_backend(index, multiprocessors, {Precision::bf16, Tier::wgmma}); });
  passed.insert(index);
}

}  // namespace ringlet::cuda::hopper
