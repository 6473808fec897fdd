// Capturing streams into graphs, and replaying those.
#include "tools/gpusim/runtime/runtime.h"

struct CUgraph_st : gpusim::Graph {};

struct CUgraphExec_st {
  gpusim::Graph graph;
  gpusim::TaskPointer last_replay;
};

namespace gpusim {
namespace {

struct Graphs {
  Handles<CUgraph_st> captured;
  Handles<CUgraphExec_st> executable;
};

Graphs& graphs() {
  static auto* const instance = new Graphs;
  return *instance;
}

bool all_lead_to(const Graph& graph, std::set<size_t> ends) {
  for (size_t node = graph.nodes.size(); node-- > 0;) {
    if (!ends.contains(node)) return false;
    ends.insert(graph.nodes[node].after.begin(), graph.nodes[node].after.end());
  }
  return true;
}

cudaStreamCaptureStatus status_of(const Stream& stream) {
  if (!stream.capture) return cudaStreamCaptureStatusNone;
  return stream.capture->invalid ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
}

}  // namespace

void break_capture(Capture& capture, cudaError_t code, std::string_view reason) {
  capture.invalid = true;
  throw Refusal{code, std::string(reason)};
}

void check_safe_during_capture() {
  const cudaStreamCaptureMode mode = host_thread().capture_mode;
  if (mode == cudaStreamCaptureModeRelaxed) return;
  for (const std::shared_ptr<Capture>& capture : runtime().captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != cudaStreamCaptureModeRelaxed
                             : capture->mode == cudaStreamCaptureModeGlobal && mode == cudaStreamCaptureModeGlobal;
    if (forbids) break_capture(*capture, cudaErrorStreamCaptureUnsupported, "a graph is being captured");
  }
}

}  // namespace gpusim

using namespace gpusim;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] {
    Stream& origin = stream_of(stream);
    require(!origin.is_legacy, cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    require(!origin.capture, cudaErrorIllegalState, "the stream is already being captured");
    origin.capture = runtime().captures.emplace_back(
        std::make_shared<Capture>(Capture{.origin = &origin, .mode = mode, .thread = std::this_thread::get_id()}));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  return call([&] {
    *pGraph = nullptr;
    Stream& origin = stream_of(stream);
    const std::shared_ptr<Capture> capture = origin.capture;
    require(capture != nullptr, cudaErrorIllegalState, "the stream is not being captured");
    if (capture->origin != &origin)
      break_capture(*capture, cudaErrorStreamCaptureUnmatched, "it began in another stream");
    require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id(),
            cudaErrorStreamCaptureWrongThread, "the capture began in another thread");

    const bool joined = all_lead_to(capture->graph, origin.last_nodes);
    std::erase(runtime().captures, capture);
    for (Stream& member : runtime().streams) {
      if (member.capture != capture) continue;
      member.capture.reset();
      member.last_nodes.clear();
    }
    require(!capture->invalid, cudaErrorStreamCaptureInvalidated, "an earlier error ended the capture");
    require(joined, cudaErrorStreamCaptureUnjoined, "the first stream has not waited for the work of another");
    *pGraph = graphs().captured.add({std::move(capture->graph)});
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* pCaptureStatus) {
  return call([&] { *pCaptureStatus = status_of(stream_of(stream)); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call([&] { std::swap(*mode, host_thread().capture_mode); });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* numNodes) {
  return call([&] {
    std::deque<Graph::Node>& all = graphs().captured.at(graph).nodes;
    for (size_t index = 0; nodes != nullptr && index < *numNodes; ++index) {
      nodes[index] = index < all.size() ? reinterpret_cast<cudaGraphNode_t>(&all[index]) : nullptr;
    }
    *numNodes = nodes == nullptr ? all.size() : std::min(*numNodes, all.size());
  });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* pType) {
  return call([&] { *pType = reinterpret_cast<Graph::Node*>(node)->work.type; });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph, unsigned long long /*flags*/) {
  return call([&] {
    Graph copy = graphs().captured.at(graph);
    std::map<size_t, size_t> branches;  // A replay has nothing to do with the streams that were captured.
    for (Graph::Node& node : copy.nodes) {
      if (!branches.contains(node.track)) branches[node.track] = runtime().scheduler.new_track();
      node.track = branches[node.track];
    }
    *pGraphExec = graphs().executable.add({std::move(copy)});
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(pGraphExec, graph, flags);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return call([&] { enqueue(stream_of(stream), {}, {graphs().executable.at(graphExec).last_replay}); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return call([&] {
    CUgraphExec_st& executable = graphs().executable.at(graphExec);
    Stream& target = stream_of(stream);
    if (target.capture)
      break_capture(*target.capture, cudaErrorStreamCaptureUnsupported, "the stream is being captured");
    enqueue(target, {}, {executable.last_replay});
    std::vector<TaskPointer> tasks;
    for (const Graph::Node& node : executable.graph.nodes) {
      std::vector<TaskPointer> after{target.last};
      for (const size_t earlier : node.after) after.push_back(tasks[earlier]);
      tasks.push_back(runtime().scheduler.submit(node.work, node.track, std::move(after)));
    }
    enqueue(target, {}, std::move(tasks));
    executable.last_replay = target.last;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { graphs().captured.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  return call([&] { graphs().executable.remove(graphExec); });
}
