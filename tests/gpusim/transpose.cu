// Kernels whose counts are easy to work out by hand, for the tests of the report. The argument picks the one to run.
#include <string>

#include "tests/gpusim/device_array.h"

constexpr int kSide = 32;

template <int kPitch>
__global__ void through_tile(const float* in, float* out) {
  __shared__ float tile[kSide][kPitch];
  tile[threadIdx.y][threadIdx.x] = in[threadIdx.y * kSide + threadIdx.x];
  __syncthreads();
  out[threadIdx.y * kSide + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void by_columns(const float* in, float* out) {
  out[threadIdx.y * kSide + threadIdx.x] = in[threadIdx.x * kSide + threadIdx.y];
}

__global__ void by_triangles(const float* in, float* out) {
  if (threadIdx.x <= threadIdx.y) {
    out[threadIdx.y * kSide + threadIdx.x] = in[threadIdx.x * kSide + threadIdx.y];
  } else {
    atomicExch(&out[threadIdx.y * kSide + threadIdx.x], 0);
  }
}

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  const auto kernel = name == "tile"        ? through_tile<kSide>
                      : name == "padded"    ? through_tile<kSide + 1>
                      : name == "triangles" ? by_triangles
                                            : by_columns;
  std::vector<float> matrix(kSide * kSide);
  matrix[1] = 1;
  const DeviceArray<float> in(matrix);
  const DeviceArray<float> out{std::vector<float>(matrix.size())};
  kernel<<<1, dim3(kSide, kSide)>>>(in.data(), out.data());
  return out.to_host()[kSide] == 1 ? 0 : 1;
}
