// Streams, and how work enters them.
#include "tools/gpusim/runtime/runtime.h"

namespace gpusim {
namespace {

Stream& new_stream(unsigned flags) {
  Runtime& rt = runtime();
  return rt.streams.emplace_back(
      Stream{.device = host_thread().device, .track = rt.scheduler.new_track(), .flags = flags});
}

// The legacy default stream and the blocking streams of its device wait for each other.
bool waits_implicitly(const Stream& stream, const Stream& other) {
  return stream.device == other.device && stream.is_legacy != other.is_legacy &&
         ((stream.flags | other.flags) & cudaStreamNonBlocking) == 0;
}

void check_not_captured(Stream& stream) {
  if (stream.capture) break_capture(*stream.capture, cudaErrorStreamCaptureUnsupported, "the stream is being captured");
  check_safe_during_capture();
}

}  // namespace

Stream& stream_of(cudaStream_t handle) {
  std::list<Stream>& streams = runtime().streams;
  if (handle == nullptr || handle == cudaStreamLegacy) return *std::next(streams.begin(), host_thread().device);
  if (handle == cudaStreamPerThread) {
    thread_local std::array<Stream*, kMaxGpus> own{};
    Stream*& stream = own[host_thread().device];
    if (stream == nullptr) stream = &new_stream(cudaStreamDefault);
    return *stream;
  }
  const bool lives =
      std::ranges::any_of(streams, [&](const Stream& stream) { return &stream == handle && !stream.destroyed; });
  require(lives, cudaErrorInvalidResourceHandle, "{} is not a live stream", static_cast<void*>(handle));
  return *handle;
}

void enqueue(Stream& stream, const Work& work, std::vector<TaskPointer> after) {
  if (stream.capture) {
    require(!stream.capture->invalid, cudaErrorStreamCaptureInvalidated, "an earlier error ended the capture");
    std::deque<Graph::Node>& nodes = stream.capture->graph.nodes;
    nodes.push_back({work, stream.track, stream.last_nodes});
    stream.last_nodes = {nodes.size() - 1};
    return;
  }
  after.push_back(stream.last);
  for (const Stream& other : runtime().streams) {
    if (!waits_implicitly(stream, other)) continue;
    if (other.capture) {
      break_capture(*other.capture, cudaErrorStreamCaptureImplicit,
                    "the default stream would wait for a captured stream");
    }
    after.push_back(other.last);
  }
  stream.last = runtime().scheduler.submit(work, stream.track, std::move(after));
}

void synchronize(Stream& stream) {
  if (stream.is_legacy) enqueue(stream, {});
  if (stream.last) runtime().scheduler.wait(TaskPointer(stream.last));
}

void synchronize_device(int device) {
  std::vector<TaskPointer> everything;
  for (const Stream& stream : runtime().streams) {
    if (stream.device != device) continue;
    if (stream.capture) break_capture(*stream.capture, cudaErrorStreamCaptureUnsupported, "a stream is being captured");
    everything.push_back(stream.last);
  }
  Stream& legacy = *std::next(runtime().streams.begin(), device);
  enqueue(legacy, {}, everything);
  synchronize(legacy);
}

cudaError_t enqueue_on_all(const std::vector<cudaStream_t>& streams, const Work& work) {
  return call(
      [&] {
        Stream& first = stream_of(streams.front());
        const auto link = [](Stream& from, Stream& to) {
          if (&from == &to) return;
          Event event;
          record(event, from);
          wait_for(event, to);
        };
        for (cudaStream_t stream : streams) link(stream_of(stream), first);
        enqueue(first, work);
        for (cudaStream_t stream : streams) link(first, stream_of(stream));
      },
      "ncclKernel");
}

void finish_sequence(const Sequence& sequence) {
  call([&] {
    if (sequence.last) runtime().scheduler.wait(TaskPointer(sequence.last));
  });
}

}  // namespace gpusim

using namespace gpusim;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  return call([&] {
    require(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue, "unknown flags {:#x}", flags);
    *pStream = &new_stream(flags);
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* pStream) { return cudaStreamCreateWithFlags(pStream, cudaStreamDefault); }

// A priority is a hint; it promises no order.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(pStream, flags);
}

// The stream's work still runs, and the device still waits for it.
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    require(&stream_of(stream) == stream, cudaErrorInvalidResourceHandle, "a default stream cannot be destroyed");
    stream->destroyed = true;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] {
    check_not_captured(stream_of(stream));
    synchronize(stream_of(stream));
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  bool ready = true;
  const cudaError_t error = call([&] {
    check_not_captured(stream_of(stream));
    const TaskPointer last = stream_of(stream).last;
    ready = !last || runtime().scheduler.query(last);
  });
  return ready ? error : cudaErrorNotReady;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  return call([&] {
    enqueue(stream_of(stream), work_of("a host function", cudaGraphNodeTypeHost, [=] {
              host_thread().in_callback = true;
              if (!runtime().exiting) fn(userData);
              host_thread().in_callback = false;
            }));
  });
}
