// Events: points in one stream that the host or another stream can wait for.
#include <cmath>

#include "tools/gpusim/runtime/runtime.h"

namespace gpusim {
namespace {

TaskPointer task_for_host(cudaEvent_t handle) {
  const Event& event = runtime().events.at(handle);
  if (const std::shared_ptr<Capture> capture = event.capture.lock()) {
    break_capture(*capture, cudaErrorCapturedEvent, "the host cannot wait for an event in a capture");
  }
  require(!event.captured, cudaErrorInvalidValue, "the event was last recorded in a capture");
  check_safe_during_capture();
  return event.task;
}

}  // namespace

void record(Event& event, Stream& stream) {
  if (!stream.capture) enqueue(stream, {});
  event.task = stream.capture ? nullptr : stream.last;
  event.captured = stream.capture != nullptr;
  event.capture = stream.capture;
  event.nodes = stream.last_nodes;
}

void wait_for(const Event& event, Stream& stream) {
  const std::shared_ptr<Capture> capture = event.capture.lock();
  if (!capture) {
    if (stream.capture && (event.task || event.captured)) {
      break_capture(*stream.capture, cudaErrorStreamCaptureIsolation, "the event was recorded outside this capture");
    }
    require(!event.captured, cudaErrorInvalidValue, "the event was last recorded in a capture that has ended");
    if (event.task) enqueue(stream, {}, {event.task});
    return;
  }
  if (stream.is_legacy)
    break_capture(*capture, cudaErrorStreamCaptureImplicit, "the default stream cannot join a capture");
  if (stream.capture && stream.capture != capture) {
    break_capture(*capture, cudaErrorStreamCaptureMerge, "the stream and the event are in different captures");
  }
  stream.capture = capture;
  stream.last_nodes.insert(event.nodes.begin(), event.nodes.end());
}

}  // namespace gpusim

using namespace gpusim;

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] { *event = runtime().events.add({.device = host_thread().device, .flags = flags}); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { runtime().events.remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] {
    const int device = runtime().events.at(event).device;
    require(device == stream_of(stream).device, cudaErrorInvalidResourceHandle,
            "the event is of device {}, the stream of device {}", device, stream_of(stream).device);
    record(*event, stream_of(stream));
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call([&] {
    require(flags == cudaEventWaitDefault, cudaErrorNotSupported, "external events are not supported");
    wait_for(runtime().events.at(event), stream_of(stream));
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] {
    if (const TaskPointer task = task_for_host(event)) runtime().scheduler.wait(task);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  bool ready = true;
  const cudaError_t error = call([&] {
    if (const TaskPointer task = task_for_host(event)) ready = runtime().scheduler.query(task);
  });
  return ready ? error : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  return call([&] {
    for (cudaEvent_t event : {start, end}) {
      const TaskPointer task = task_for_host(event);
      require(task && (event->flags & cudaEventDisableTiming) == 0, cudaErrorInvalidResourceHandle,
              "an event was never recorded, or has timing disabled");
      require(task->done, cudaErrorNotReady, "an event has not happened yet; call cudaEventSynchronize first");
    }
    static bool told = false;
    if (!std::exchange(told, true)) fmt::print(stderr, "gpusim: a simulated GPU has no times, so they are all NaN\n");
    *ms = NAN;
  });
}
