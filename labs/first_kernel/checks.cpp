#include <stdexcept>

#include "examples/first_kernel/add.h"
#include "labs/check.h"
#include "labs/device_copy.h"

namespace ringlet::lab {
namespace {

constexpr int kThreads = 256;

// Two arrays and their sum. They are not padded, so that gpusim sees an overrun by one.
struct Addition {
  std::vector<float> a;
  std::vector<float> b;

  explicit Addition(int count) {
    const Array random_a = Array::random({count + 1}, 1);
    const Array random_b = Array::random({count + 1}, 2);
    for (int i = 0; i < count; ++i) {
      a.push_back(random_a[i]);
      b.push_back(10 + random_b[i]);
    }
  }

  void require_sum(const std::vector<float>& sum) const {
    require_equal("the size of the sum", std::ssize(sum), std::ssize(a));
    for (size_t i = 0; i < a.size(); ++i) {
      if (sum[i] != a[i] + b[i]) require_equal(fmt::format("sum[{}] of {}", i, a.size()), sum[i], a[i] + b[i]);
    }
  }
};

View view_of(std::vector<float>& values) { return View{values.data()}.range(0, std::ssize(values)); }

void check_launch(int count, int threads) {
  fmt::print("{} elements, in blocks of {} threads\n", count, threads);
  Addition addition(count);
  std::vector<float> sum(count);
  const DeviceCopy a(view_of(addition.a));
  const DeviceCopy b(view_of(addition.b));
  const DeviceCopy device_sum(view_of(sum));
  launch_add(a.view().row(), b.view().row(), device_sum.view().row(), count, threads, nullptr);
  cuda::check(cudaGetLastError(), "the launch, which launch_add() did not notice,");
  device_sum.copy_back();
  addition.require_sum(sum);
}

void check_any_size() {
  for (const int count : {1, 255, 257, 1000}) check_launch(count, kThreads);
  check_launch(1000, 96);
  fmt::print("no elements\n");
  launch_add(nullptr, nullptr, nullptr, 0, kThreads, nullptr);
  cuda::check(cudaGetLastError(), "the launch");
}

// A stream that is being captured keeps its work as a graph, so any that went elsewhere is missing there.
void check_stream() {
  std::vector<float> values(kThreads);
  const DeviceCopy device(view_of(values));
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  size_t launches = 0;
  cuda::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  launch_add(device.view().row(), device.view().row(), device.view().row(), kThreads, kThreads, stream);
  cuda::check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  cuda::check(cudaGraphGetNodes(graph, nullptr, &launches), "cudaGraphGetNodes");
  require_equal("launches in the given stream", launches, 1);
}

size_t free_bytes() {
  size_t free = 0;
  size_t total = 0;
  cuda::check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return free;
}

void check_memory() {
  const size_t before = free_bytes();
  const Addition addition(1000);
  addition.require_sum(add_on_gpu(addition.a, addition.b, kThreads));
  require_equal("bytes of the GPU's memory that were not freed", before - free_bytes(), 0);
}

void check_errors() {
  const size_t before = free_bytes();
  const Addition addition(5000);
  std::string message;
  try {
    add_on_gpu(addition.a, addition.b, 2048);
  } catch (const std::runtime_error& error) {
    message = error.what();
  }
  const std::string words = cudaGetErrorString(cudaErrorInvalidConfiguration);
  require(!message.empty(), "a launch with 2048 threads in a block fails, but nothing was thrown");
  require(message.find(words) != std::string::npos, "expected an error with \"{}\", got \"{}\"", words, message);
  require_equal("bytes of the GPU's memory that the error left unfreed", before - free_bytes(), 0);
}

void time_launch() {
  std::vector<float> values(1 << 25);
  const DeviceCopy a(view_of(values));
  const DeviceCopy b(view_of(values));
  print_time([&] { launch_add(a.view().row(), b.view().row(), a.view().row(), values.size(), kThreads, nullptr); });
}

}  // namespace

Checks checks() {
  const auto measured = [] { check_launch(1 << 17, kThreads); };
  return {{"one_block", [] { check_launch(kThreads, kThreads); }},
          {"many_blocks", [] { check_launch(8 * kThreads, kThreads); }},
          {"any_size", check_any_size},
          {"stream", check_stream},
          {"memory", check_memory},
          {"errors", check_errors},
          {"neighbours", measured},
          {"whole_gpu", measured},
          {"time", time_launch}};
}

}  // namespace ringlet::lab
