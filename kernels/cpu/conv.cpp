// Hands each pass of a convolution to an algorithm.
#include <algorithm>

#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/families.h"

namespace ringlet::cpu {
namespace {

struct CpuConv final : ChosenConv {
  using ChosenConv::ChosenConv;

  ConvBytes bytes(const Conv& conv) const override {
    int64_t workspace = 0;
    for (const Pass pass : {Pass::forward, Pass::data_gradient, Pass::weight_gradient}) {
      workspace = std::max(workspace, algorithm_for(conv, pass).workspace_bytes(threads_, conv));
    }
    return {.workspace = workspace, .saved = winners_in(conv, nullptr).bytes()};
  }

  void forward(const Conv& conv, const ConvViews& views, void* workspace) override {
    algorithm_for(conv, Pass::forward).forward(threads_, conv, views, workspace);
  }

  void backward(const Conv& conv, const ConvViews& views, const ConvGradients& gradients, void* workspace) override {
    const auto run = [&](const ConvAlgorithm& algorithm, const ConvGradients& some) {
      if (some.dx.wanted() || some.dw.wanted() || some.dbias.wanted()) {
        algorithm.backward(threads_, conv, views, some, workspace);
      }
    };
    const ConvAlgorithm& for_data = algorithm_for(conv, Pass::data_gradient);
    const ConvAlgorithm& for_weights = algorithm_for(conv, Pass::weight_gradient);
    if (&for_data == &for_weights) return run(for_data, gradients);
    run(for_data, {.dy = gradients.dy, .dx = gradients.dx});
    run(for_weights, {.dy = gradients.dy, .dw = gradients.dw, .dbias = gradients.dbias});
  }
};

}  // namespace

std::unique_ptr<ConvKernels> conv_kernels(Threads threads, const ConvAlgorithm* preferred) {
  return std::make_unique<CpuConv>(threads, preferred);
}

}  // namespace ringlet::cpu
