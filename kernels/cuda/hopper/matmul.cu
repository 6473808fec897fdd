// Of the products of ../matmul.cu, the three that a dense layer has: y = act(x w' + bias), dx = dz w and dw = dz' x.
#include "kernels/cuda/hopper/epilogues.cuh"
#include "kernels/cuda/hopper/gemm.cuh"
#include "kernels/cuda/hopper/launch.h"

namespace ringlet::cuda::hopper {

Boxes size_in_boxes(const Matmul& matmul) { return {boxes_for(matmul.m), boxes_for(matmul.n), boxes_for(matmul.k)}; }

// The padding of c must end within its last box, since that is as far as tiles are sure to reach.
bool takes_matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c) {
  const bool is_forward = !matmul.transpose_a && !c.accumulates() && fits_tma(bias);
  const bool is_gradient = !bias && matmul.act == Act::none;
  return device.options.tier == Tier::wgmma && (matmul.transpose_b ? is_forward : is_gradient) &&
         c.view.type == (matmul.transpose_a ? DType::f32 : DType::bf16) && fits_tma(a) && fits_tma(b) &&
         fits_tma(c.view) && boxes_for(c.view.pitch) == boxes_for(c.view.cols);
}

int64_t matmul_bytes(const Device& device, const Matmul& matmul) {
  if (device.options.tier != Tier::wgmma) return 0;
  const Boxes size = size_in_boxes(matmul);
  return matmul.transpose_a ? gemm_bytes(WeightTiles{}, device, size) : gemm_bytes(SampleTiles{}, device, size);
}

void matmul(const Device& device, const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) {
  using Rows = Operand<Dense, Sum::along_rows>;
  using Columns = Operand<Dense, Sum::down_columns>;
  constexpr const char* kName = "matmul";
  const Boxes size = size_in_boxes(matmul);
  if (matmul.transpose_b) {
    const LayerOutput y(c.view, bias, matmul.act);
    gemm(SampleTiles{}, device, kName, size, Rows{Dense(a)}, Rows{Dense(b)}, y, workspace);
  } else if (matmul.transpose_a) {
    gemm(WeightTiles{}, device, kName, size, Columns{Dense(a)}, Columns{Dense(b)}, Gradient<float>(c), workspace);
  } else {
    gemm(SampleTiles{}, device, kName, size, Rows{Dense(a)}, Columns{Dense(b)}, Gradient<__nv_bfloat16>(c), workspace);
  }
}

}  // namespace ringlet::cuda::hopper
