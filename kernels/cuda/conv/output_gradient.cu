// The first kernel of a convolution's backward pass takes dy back through the pool and the ReLU, and sums what it
// writes into the bias gradient. Bound by memory traffic.
#include "kernels/cuda/common/column_sums.cuh"
#include "kernels/cuda/common/max_pool.cuh"
#include "kernels/cuda/conv/passes.h"
#include "kernels/reduce.h"

namespace ringlet::cuda {
namespace {

// The Source whose rows are the sums of squares of dz, which it writes on the way.
template <class P>
struct SquareSums {
  Unpooling<P> unpool;

  __device__ Floats<P> load(int square, int col) const { return unpool(square, col); }
};

}  // namespace

void conv_output_gradient(const Device& device, const Conv& conv, View y, View winners, View dy, View dz, Slot dbias,
                          void* workspace) {
  if (!conv.pools()) return reduce_kernels(device)->relu_backward_and_sums(y, dy, dz, dbias, workspace);
  choose_packet({dy, y, winners, dz, dbias.view}, [&]<class P>(P) {
    const SquareSums<P> source{{conv.max_pool(), dy, winners, is_relu(conv.act) ? y : View{}, overwrite(dz)}};
    launch_column_sums<P, 1>(device, source, Unpooling<P>::by_squares(conv.max_pool(), dz), dbias, workspace,
                             kSquareBands);
  });
}

}  // namespace ringlet::cuda
