// The state behind the stand-in for libcudart, and the frame that every one of its functions runs in.
#pragma once

#include <optional>
#include <set>
#include <thread>

#include "tools/gpusim/failure.h"
#include "tools/gpusim/runtime/scheduler.h"
#include "tools/gpusim/settings.h"

namespace gpusim {

struct Graph {
  struct Node {
    Work work;
    size_t track;
    std::set<size_t> after;
  };

  std::deque<Node> nodes;
};

struct Capture {
  Graph graph;
  cudaStream_t origin = nullptr;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  bool invalid = false;
};

}  // namespace gpusim

// CUDA's handles are pointers to these.
struct CUstream_st {
  int device = 0;
  size_t track = 0;
  unsigned flags = cudaStreamDefault;
  bool is_legacy = false;
  bool destroyed = false;
  gpusim::TaskPointer last;
  std::shared_ptr<gpusim::Capture> capture;
  std::set<size_t> last_nodes;  // While it is captured.
};

struct CUevent_st {
  int device = 0;
  unsigned flags = cudaEventDefault;
  gpusim::TaskPointer task;
  bool captured = false;
  std::weak_ptr<gpusim::Capture> capture;
  std::set<size_t> nodes;
};

namespace gpusim {

using Stream = CUstream_st;
using Event = CUevent_st;

// A call that the real runtime would answer with an error code.
struct Refusal {
  cudaError_t code;
  std::string reason;
};

template <class... Args>
void require(bool condition, cudaError_t code, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw Refusal{code, fmt::format(format, std::forward<Args>(args)...)};
}

// The live objects behind one kind of handle.
template <class T>
class Handles {
 public:
  T* add(T object) {
    auto owned = std::make_unique<T>(std::move(object));
    T* handle = owned.get();
    objects_[handle] = std::move(owned);
    return handle;
  }

  T& at(const void* handle) const {
    require(objects_.contains(handle), cudaErrorInvalidResourceHandle, "{} is not a live handle of this kind", handle);
    return *objects_.at(handle);
  }

  void remove(const void* handle) { objects_.erase(&at(handle)); }

 private:
  std::map<const void*, std::unique_ptr<T>> objects_;
};

struct Runtime {
  Runtime();

  Architecture architecture;
  std::vector<int> devices;  // For each visible device, its number among all those of the simulated machine.
  const char* counts_file;   // Null without a report.
  bool shuffles_blocks = std::getenv(kShuffleVariable) != nullptr;
  bool allows_global_races = std::getenv(kRacesVariable) != nullptr;

  std::mutex mutex;
  GlobalMemory memory;
  Scheduler scheduler{memory, mutex};
  std::list<Stream> streams;  // The first are the legacy default stream of each device.
  Handles<Event> events;
  std::vector<std::shared_ptr<Capture>> captures;
  std::map<std::string_view, uint64_t> calls;  // By function, for the report.
  bool exiting = false;
};

// What the runtime keeps for each host thread.
struct HostThread {
  int device = 0;
  cudaError_t last_error = cudaSuccess;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  bool in_callback = false;
};

Runtime& runtime();
HostThread& host_thread();

// Runs `body` under the lock. A Refusal is printed, and becomes the result and the last error.
cudaError_t call(const std::function<void()>& body, const char* name = __builtin_FUNCTION());

void check_device(int device);

// Streams.
Stream& stream_of(cudaStream_t handle);
void enqueue(Stream& stream, const Work& work, std::vector<TaskPointer> after = {});
void synchronize(Stream& stream);
void synchronize_device(int device);
void record(Event& event, Stream& stream);
void wait_for(const Event& event, Stream& stream);

// Capture.
[[noreturn]] void break_capture(Capture& capture, cudaError_t code, std::string_view reason);
void check_safe_during_capture();  // For calls that a graph could not replay, such as cudaMalloc.

// Work that is done in one go.
template <class Body>
Work work_of(std::string name, cudaGraphNodeType type, Body body) {
  return {std::move(name), type, [body = std::move(body)] {
            body();
            return Progress::done;
          }};
}

}  // namespace gpusim
