// A piece of work for a stream, and what the stand-in for NCCL needs from the stand-in for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace gpusim {

struct Task;

enum class Progress : uint8_t { done, some, none };

// Work that runs in the order in which it is submitted, whatever its streams: the calls on one communicator.
struct Sequence {
  std::shared_ptr<Task> last;
};

struct Work {
  std::string name;
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  // Called until it is done; only work in a sequence may need several calls. Each replay of a graph gets a fresh copy.
  std::function<Progress()> step;
  std::shared_ptr<Sequence> sequence;
};

// Adds work that all of the streams wait for and that waits for all of them.
cudaError_t enqueue_on_all(const std::vector<cudaStream_t>& streams, const Work& work);

// A copy for use inside Work::step.
void copy_in_step(void* to, const void* from, size_t bytes);

// Whether a kernel on the device could use these bytes.
bool is_reachable(int device, const void* pointer, size_t bytes);

// Runs everything that was submitted in the sequence.
void finish_sequence(const Sequence& sequence);

}  // namespace gpusim
