// Sends, receives, collectives and groups: checked here, and put on their streams when the outermost group ends.
#include <algorithm>

#include "tools/gpusim/nccl/api.h"
#include "tools/gpusim/nccl/reduction.h"

using namespace gpusim;

namespace {

struct Buffer {
  const char* first;
  size_t bytes;

  bool overlaps(const Buffer& other) const {
    return bytes != 0 && other.bytes != 0 && first < other.first + other.bytes && other.first < first + bytes;
  }
};

Buffer input_of(const Call& call) {
  const Communicator& comm = *call.comm->state;
  const bool unused = call.kind == Call::receive || (call.kind == Call::broadcast && call.peer != comm.rank);
  const size_t parts = unused ? 0 : call.kind == Call::reduce_scatter ? comm.size : 1;
  return {static_cast<const char*>(call.input), parts * call.count * size_of(call.type)};
}

Buffer output_of(const Call& call) {
  const Communicator& comm = *call.comm->state;
  const bool unused = call.kind == Call::send || (call.kind == Call::reduce && call.peer != comm.rank);
  const size_t parts = unused ? 0 : call.kind == Call::all_gather ? comm.size : 1;
  return {static_cast<const char*>(call.output), parts * call.count * size_of(call.type)};
}

// Real NCCL accepts these mistakes, and then crashes or computes rubbish.
void check_buffers(const Call& call) {
  const Communicator& comm = *call.comm->state;
  const Buffer input = input_of(call);
  const Buffer output = output_of(call);
  for (const Buffer& buffer : {input, output}) {
    if (buffer.bytes == 0 || is_reachable(comm.device, buffer.first, buffer.bytes)) continue;
    fail("out of bounds: {} on rank {} uses {} bytes at {}, which are not all memory of device {}", call.name(),
         comm.rank, buffer.bytes, static_cast<const void*>(buffer.first), comm.device);
  }
  const auto own_slice = static_cast<ptrdiff_t>(comm.rank * call.count * size_of(call.type));
  const ptrdiff_t in_place = call.kind == Call::reduce_scatter ? own_slice
                             : call.kind == Call::all_gather   ? -own_slice
                                                               : 0;
  if (input.overlaps(output) && output.first - input.first != in_place) {
    fail("{} in place on rank {}: the output must start {} bytes from the input, not {}", call.name(), comm.rank,
         in_place, output.first - input.first);
  }
  for (const Call& other : open_group().calls) {
    const bool to_self = !call.is_collective() && call.peer == comm.rank && other.peer == comm.rank;
    if (to_self ||
        (!output.overlaps(input_of(other)) && !output.overlaps(output_of(other)) && !input.overlaps(output_of(other))))
      continue;
    fail("{} and {} on rank {} are in one group, so they run side by side, but their buffers overlap", other.name(),
         call.name(), comm.rank);
  }
}

ncclResult_t add(Call call) {
  if (call.comm == nullptr) return refuse(ncclInvalidArgument, "{} without a communicator", call.name());
  const int size = call.comm->state->size;
  if (call.peer < 0 || call.peer >= size)
    return refuse(ncclInvalidArgument, "{} names rank {} of {}", call.name(), call.peer, size);
  if (!is_known(call.type) || call.op > ncclAvg)
    return refuse(ncclInvalidArgument, "{}: the type or operation is not supported", call.name());
  if (call.is_collective() && call.count == 0) return ncclSuccess;
  cudaStreamCaptureStatus status{};
  if (cudaStreamIsCapturing(call.stream, &status) != cudaSuccess)
    return refuse(ncclUnhandledCudaError, "{}'s stream", call.name());
  call.captured = status != cudaStreamCaptureStatusNone;
  check_buffers(call);

  ncclGroupStart();
  open_group().calls.push_back(call);
  return ncclGroupEnd();
}

// All calls of a group that are on one communicator.
ncclResult_t enqueue(const std::vector<Call>& calls) {
  const std::shared_ptr<Communicator>& comm = calls[0].comm->state;
  std::vector<cudaStream_t> streams;
  int unmatched = 0;
  for (const Call& call : calls) {
    streams.push_back(call.stream);
    if (!call.is_collective() && call.peer == comm->rank) unmatched += call.kind == Call::send ? 1 : -1;
    if (call.captured != calls[0].captured)
      return refuse(ncclInvalidUsage, "only some streams of a group are being captured");
  }
  if (unmatched != 0)
    return refuse(ncclInvalidUsage, "a send of rank {} to itself needs its receive in the same group", comm->rank);

  int current = 0;
  cudaGetDevice(&current);
  cudaSetDevice(comm->device);  // Its default stream is the one that is meant.
  const std::string name = calls.size() == 1 ? calls[0].name() : fmt::format("a group with {}", calls[0].name());
  const cudaError_t error =
      enqueue_on_all(streams, {name, cudaGraphNodeTypeKernel, Exchange(comm, calls), comm->sequence});
  cudaSetDevice(current);
  return error == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

}  // namespace

Group& gpusim::open_group() {
  thread_local Group group;
  return group;
}

ncclResult_t ncclGroupStart() {
  ++open_group().depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (open_group().depth == 0) return refuse(ncclInvalidUsage, "ncclGroupEnd without ncclGroupStart");
  if (--open_group().depth > 0) return ncclSuccess;
  Group group = std::exchange(open_group(), {});
  for (ncclComm_t comm : group.joining) {
    if (group.error == ncclSuccess) group.error = finish_joining(comm);
    if (group.error != ncclSuccess) comm->state->board.forget_name();
  }
  while (!group.calls.empty() && group.error == ncclSuccess) {
    const auto same_comm = [comm = group.calls[0].comm](const Call& call) { return call.comm == comm; };
    std::vector<Call> calls;
    std::ranges::copy_if(group.calls, std::back_inserter(calls), same_comm);
    std::erase_if(group.calls, same_comm);
    group.error = enqueue(calls);
  }
  return group.error;
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add({Call::send, sendbuff, nullptr, count, datatype, ncclSum, peer, comm, stream});
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add({Call::receive, nullptr, recvbuff, count, datatype, ncclSum, peer, comm, stream});
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return add({Call::broadcast, sendbuff, recvbuff, count, datatype, ncclSum, root, comm, stream});
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                        int root, ncclComm_t comm, cudaStream_t stream) {
  return add({Call::reduce, sendbuff, recvbuff, count, datatype, op, root, comm, stream});
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return add({Call::all_reduce, sendbuff, recvbuff, count, datatype, op, 0, comm, stream});
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return add({Call::reduce_scatter, sendbuff, recvbuff, recvcount, datatype, op, 0, comm, stream});
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream) {
  return add({Call::all_gather, sendbuff, recvbuff, sendcount, datatype, ncclSum, 0, comm, stream});
}
