// The first kernel of a convolution's backward pass takes dy back through the pool and the ReLU, and sums what it
// writes into the bias gradient. Bound by memory traffic.
#include "kernels/cuda/column_sums.cuh"
#include "kernels/cuda/max_pool.cuh"

namespace ringlet::cuda {
namespace {

// The Source for a layer with a ReLU and no pool.
template <class P>
struct Gated {
  Matrix<P> y;
  Matrix<P> dy;

  __device__ Floats<P> load(int row, int col) const { return relu_gradient(y.load(row, col), dy.load(row, col)); }
};

}  // namespace

void conv_output_gradient(const Device& device, const Conv& conv, View y, View winners, View dy, View dz, Slot dbias,
                          void* workspace) {
  choose_packet({dy, y, winners, dz, dbias.view}, [&]<class P>(P) {
    if (conv.pools()) {
      const Unpooled<P> source{conv.max_pool(), dy, winners, conv.act == Act::relu ? y : View{}};
      launch_column_sums<P, 1>(device, source, dz, dbias, workspace);
    } else {
      launch_column_sums<P, kLoadsInFlight / 2>(device, Gated<P>{y, dy}, dz, dbias, workspace);
    }
  });
}

}  // namespace ringlet::cuda
