// What the rungs share: a matrix without edges, and the launch of a block for each tile of it.
#pragma once

#include "kernels/cuda/common/index.h"
#include "kernels/cuda/ladder/kernels.h"
#include "kernels/cuda/runtime/check.h"

namespace ringlet::cuda::ladder {

// Reads as zero outside, where writes are dropped, so a tile may hang over the edge. A row's padding counts as columns:
// it is zero in the factors, and so comes out as zero in their product.
template <class T>
struct Grid {
  T* data;
  int rows;
  int cols;

  explicit Grid(View view) : data(view.row<T>()), rows(view.rows), cols(view.pitch) {
    require_indexable(view, view.type);
  }

  // A wider V moves that many neighbours in one instruction. `col` must be a multiple of their number.
  template <class V = T>
  __device__ V load(int row, int col) const {
    return row < rows && col < cols ? *reinterpret_cast<const V*>(data + (row * cols + col)) : V{};
  }

  template <class V>
  __device__ void store(int row, int col, const V& value) const {
    if (row < rows && col < cols) *reinterpret_cast<V*>(data + (row * cols + col)) = value;
  }
};

// Block (x, y) gets the square of c that is x down and y across. CUDA allows far more blocks in x than in y.
inline dim3 blocks_over(View c, int side) { return dim3(ceil_div(c.rows, side), ceil_div(c.pitch, side)); }

template <class T>
void launch_product(const Device& device, void (*kernel)(Grid<T>, Grid<T>, Grid<T>), int side, dim3 threads, View a,
                    View b, View c) {
  kernel<<<blocks_over(c, side), threads, 0, device.stream>>>(Grid<T>(a), Grid<T>(b), Grid<T>(c));
  check_launch("the ladder's matmul");
}

}  // namespace ringlet::cuda::ladder
