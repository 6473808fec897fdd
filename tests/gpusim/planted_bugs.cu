// Bugs of ordinary kernels, of cp.async and of streams. The line that a check must name ends in a comment with the
// case's name.
#undef NDEBUG
#include <cassert>

#include "tests/gpusim/planted.h"

namespace {

constexpr int kThreads = 64;
constexpr int kCount = 2 * kThreads;
using Kernel = void (*)(const int* in, int* out, bool bug);

// Every kernel here copies `in` to `out` in its own roundabout way, in two blocks.
template <Kernel kKernel>
bool copies(bool bug) {
  const DeviceArray<int> in(counting(kCount));
  const DeviceArray<int> out(kCount);
  kKernel<<<2, kThreads, kThreads * sizeof(int)>>>(in.data(), out.data(), bug);
  return out.to_host() == counting(kCount);
}

__device__ int element() { return blockIdx.x * kThreads + threadIdx.x; }
__device__ int mirror() { return kThreads - 1 - threadIdx.x; }
__device__ int mirrored_element() { return blockIdx.x * kThreads + mirror(); }

__global__ void read_past_end(const int* in, int* out, bool bug) {
  out[element()] = in[element() + (bug ? 1 : 0)];  // read_past_end
}

__global__ void write_before_start(const int* in, int* out, bool bug) {
  out[element() - (bug ? 1 : 0)] = in[element()];  // write_before_start
}

__global__ void overrun_shared(const int* in, int* out, bool bug) {
  __shared__ int first[kThreads];
  extern __shared__ int second[];
  first[threadIdx.x + (bug ? 1 : 0)] = in[element()];  // overrun_shared
  second[threadIdx.x] = 0;
  __syncthreads();
  out[mirrored_element()] = first[mirror()] + second[mirror()];
}

__global__ void overrun_local(const int* in, int* out, bool bug) {
  int copies[8];
  for (int i = 0; i < 8; ++i) copies[i] = in[(element() + i) % kCount];
  out[element()] = copies[in[0] + (bug ? 8 : 0)];  // overrun_local
}

__global__ void misaligned(const int* in, int* out, bool bug) {
  if (element() % 4 != 0) return;
  const int* from = in + element() + (bug ? 1 : 0);
  *reinterpret_cast<int4*>(out + element()) = *reinterpret_cast<const int4*>(from);  // misaligned
}

__global__ void uninitialised_global(const int* in, int* out, bool bug) {
  if (!bug) out[element()] = 0;
  out[element()] += in[element()];  // uninitialised_global
}

__global__ void uninitialised_shared(const int* in, int* out, bool bug) {
  __shared__ int tile[kThreads];
  if (!bug || blockIdx.x == 0) tile[threadIdx.x] = in[element()];
  __syncthreads();
  out[mirrored_element()] = tile[mirror()];  // uninitialised_shared
}

// Sets up a tile, so that what follows is a race and not a read of nothing.
__device__ int* zeroed_tile() {
  extern __shared__ int tile[];
  tile[threadIdx.x] = 0;
  __syncthreads();
  return tile;
}

__global__ void missing_syncthreads(const int* in, int* out, bool bug) {
  int* tile = zeroed_tile();
  tile[threadIdx.x] = in[element()];  // missing_syncthreads
  if (!bug) __syncthreads();
  out[mirrored_element()] = tile[mirror()];
}

// The writer is also the last thread to read.
__global__ void write_after_read(const int* in, int* out, bool bug) {
  int* tile = zeroed_tile();
  out[element()] = in[element()] + tile[0];
  if (!bug) __syncthreads();
  if (mirror() == 0) tile[0] = 1;  // write_after_read
}

__global__ void write_after_write(const int* in, int* out, bool bug) {
  int* tile = zeroed_tile();
  tile[bug ? 0 : threadIdx.x] = in[element()];  // write_after_write
  __syncthreads();
  out[mirrored_element()] = tile[mirror()];
}

__global__ void race_within_warp(const int* in, int* out, bool bug) {
  int* tile = zeroed_tile();
  tile[threadIdx.x] = in[element()];
  if (!bug) __syncwarp();
  out[element() ^ 1] = tile[threadIdx.x ^ 1];  // race_within_warp
}

// Neighbouring threads write the bytes of one word, which is no race.
__global__ void race_on_bytes(const int* in, int* out, bool bug) {
  __shared__ unsigned char bytes[kThreads];
  bytes[bug ? threadIdx.x / 2 : threadIdx.x] = in[element()];  // race_on_bytes
  __syncthreads();
  out[mirrored_element()] = bytes[mirror()];
}

__global__ void divergent_barrier(const int* in, int* out, bool bug) {
  if (bug && threadIdx.x % 2 == 0) {
    out[element()] = __shfl_sync(~0U, in[element()], 0);
    return;
  }
  __syncthreads();  // divergent_barrier
  out[element()] = in[element()];
}

__global__ void miscounted_barrier(const int* in, int* out, bool bug) {
  asm volatile("bar.sync 1, %0;" ::"r"(bug ? kThreads + 32 : kThreads));  // miscounted_barrier
  out[element()] = in[element()];
}

__device__ void copy_async(int* to, const int* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

__global__ void weak_copy_wait(const int* in, int* out, bool bug) {
  __shared__ int stages[2][kThreads];
  for (auto& stage : stages) copy_async(&stage[threadIdx.x], in + element());
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  __syncthreads();
  out[mirrored_element()] = stages[bug ? 1 : 0][mirror()];  // weak_copy_wait
}

__global__ void barrier_before_copy_wait(const int* in, int* out, bool bug) {
  int* tile = zeroed_tile();
  copy_async(tile + threadIdx.x, in + element());
  __syncthreads();
  asm volatile("cp.async.wait_all;" ::: "memory");
  if (!bug) __syncthreads();
  out[mirrored_element()] = tile[mirror()];  // barrier_before_copy_wait
}

__global__ void failed_assert(const int* in, int* out, bool bug) {
  assert(!bug || element() != 70);  // failed_assert
  out[element()] = in[element()];
}

__global__ void plain_copy(const int* in, int* out, bool /*bug*/) {
  out[element()] = in[element()];  // use_after_free
}

bool use_after_free(bool bug) {
  int* in = nullptr;
  cudaMalloc(&in, kCount * sizeof(int));
  cudaMemset(in, 0, kCount * sizeof(int));
  const DeviceArray<int> out(kCount);
  if (bug) cudaFree(in);
  plain_copy<<<2, kThreads>>>(in, out.data(), bug);
  return out.to_host() == std::vector<int>(kCount);
}

bool host_touches_device(bool bug) {
  const DeviceArray<int> values(counting(kCount));
  return (bug ? values.data()[1] : values.to_host()[1]) == 1;
}

// One stream makes what another uses. Without the wait they race, whichever of them runs first.
bool hand_over(bool bug, bool in_graph) {
  const DeviceArray<int> in(counting(kCount));
  const DeviceArray<int> middle{std::vector<int>(kCount)};
  const DeviceArray<int> out(kCount);
  cudaStream_t maker;
  cudaStream_t user;
  cudaEvent_t event;
  cudaStreamCreate(&maker);
  cudaStreamCreate(&user);
  cudaEventCreate(&event);
  const auto link = [&](cudaStream_t from, cudaStream_t to) {
    cudaEventRecord(event, from);
    cudaStreamWaitEvent(to, event);
  };

  if (in_graph) cudaStreamBeginCapture(maker, cudaStreamCaptureModeGlobal);
  link(maker, user);
  plain_copy<<<2, kThreads, 0, maker>>>(in.data(), middle.data(), bug);
  if (!bug) link(maker, user);
  cudaMemcpyAsync(out.data(), middle.data(), out.bytes(), cudaMemcpyDeviceToDevice, user);
  link(user, maker);
  if (in_graph) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamEndCapture(maker, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, maker);
  }
  return out.to_host() == counting(kCount);
}

__global__ void unknown_instruction(const int* in, int* out, bool /*bug*/) {
  asm volatile("pmevent 1;");  // unknown_instruction
  out[element()] = in[element()];
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(
      {
          {"read_past_end", copies<read_past_end>},
          {"write_before_start", copies<write_before_start>},
          {"overrun_shared", copies<overrun_shared>},
          {"overrun_local", copies<overrun_local>},
          {"misaligned", copies<misaligned>},
          {"uninitialised_global", copies<uninitialised_global>},
          {"uninitialised_shared", copies<uninitialised_shared>},
          {"missing_syncthreads", copies<missing_syncthreads>},
          {"write_after_read", copies<write_after_read>},
          {"write_after_write", copies<write_after_write>},
          {"race_within_warp", copies<race_within_warp>},
          {"race_on_bytes", copies<race_on_bytes>},
          {"divergent_barrier", copies<divergent_barrier>},
          {"miscounted_barrier", copies<miscounted_barrier>},
          {"weak_copy_wait", copies<weak_copy_wait>},
          {"barrier_before_copy_wait", copies<barrier_before_copy_wait>},
          {"failed_assert", copies<failed_assert>},
          {"use_after_free", use_after_free},
          {"host_touches_device", host_touches_device},
          {"removed_stream_wait", [](bool bug) { return hand_over(bug, false); }},
          {"removed_graph_edge", [](bool bug) { return hand_over(bug, true); }},
          {"unknown_instruction",
           [](bool bug) { return bug ? copies<unknown_instruction>(bug) : copies<plain_copy>(bug); }},
      },
      argc, argv);
}
