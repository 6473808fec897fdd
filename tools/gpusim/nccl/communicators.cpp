// Making and ending communicators.
#include <unistd.h>

#include <random>
#include <thread>

#include "tools/gpusim/nccl/api.h"

using namespace gpusim;

namespace {

constexpr std::string_view kIdPrefix = "/gpusim-nccl-";

// Like NCCL, this takes ranks with different NCCL_HOSTID to be on different hosts.
uint64_t identity_of(int device) {
  std::array<char, 32> bus{};
  cudaDeviceGetPCIBusId(bus.data(), bus.size(), device);
  const char* host = std::getenv("NCCL_HOSTID");
  return std::hash<std::string>{}(fmt::format("{} {}", host != nullptr ? host : "", bus.data()));
}

ncclResult_t leave(ncclComm_t comm) {
  comm->state->board.member(comm->state->rank).state = Member::left;
  delete comm;
  return ncclSuccess;
}

}  // namespace

ncclResult_t gpusim::finish_joining(ncclComm_t comm) {
  const Communicator& state = *comm->state;
  ncclResult_t result = ncclSuccess;
  for (int rank = 0; rank < state.size && result == ncclSuccess; ++rank) {
    const Member& member = state.board.member(rank);
    while (member.state == Member::absent) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (member.world_size != state.size) {
      result = refuse(ncclInvalidUsage, "rank {} counts {} ranks, and rank {} counts {}", rank, member.world_size,
                      state.rank, state.size);
    }
  }
  for (int rank = 0; rank < state.size && result == ncclSuccess; ++rank) {
    for (int other = 0; other < rank && result == ncclSuccess; ++other) {
      if (state.board.member(other).gpu != state.board.member(rank).gpu) continue;
      result = refuse(ncclInvalidUsage, "Duplicate GPU detected: ranks {} and {} are on one device", other, rank);
    }
  }
  state.board.forget_name();
  return result;
}

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "remote process exited";
    default: return "unknown result code";
  }
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return "gpusim has printed the cause"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  *uniqueId = {};
  fmt::format_to(uniqueId->internal, "{}{}-{:x}", kIdPrefix, getpid(), std::random_device{}());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  *comm = nullptr;
  if (rank < 0 || rank >= nranks || nranks > kMaxRanks)
    return refuse(ncclInvalidArgument, "rank {} of {}", rank, nranks);
  commId.internal[sizeof commId.internal - 1] = '\0';
  const std::string name = commId.internal;
  if (!name.starts_with(kIdPrefix)) return refuse(ncclInvalidArgument, "the id is not from ncclGetUniqueId");
  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess) return refuse(ncclUnhandledCudaError, "there is no device");

  auto joining = std::make_unique<ncclComm>(ncclComm{std::make_shared<Communicator>(name, nranks, rank, device)});
  Member& member = joining->state->board.member(rank);
  if (member.state != Member::absent) return refuse(ncclInvalidUsage, "two ranks have the number {}", rank);
  member.process = getpid();
  member.world_size = nranks;
  member.gpu = identity_of(device);
  member.state = Member::joined;

  if (open_group().depth > 0) open_group().joining.push_back(joining.get());
  const ncclResult_t result = open_group().depth > 0 ? ncclSuccess : finish_joining(joining.get());
  if (result == ncclSuccess) *comm = joining.release();
  return result;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank, ncclConfig_t* config) {
  if (config != nullptr && config->blocking == 0) fail("not supported: a non-blocking NCCL communicator");
  return ncclCommInitRank(comm, nranks, commId, rank);  // The other settings are about speed.
}

ncclResult_t ncclCommInitAll(ncclComm_t* comm, int ndev, const int* devlist) {
  int current = 0;
  cudaGetDevice(&current);
  ncclUniqueId id;
  ncclGetUniqueId(&id);
  ncclGroupStart();
  for (int rank = 0; rank < ndev; ++rank) {
    const int device = devlist != nullptr ? devlist[rank] : rank;
    if (cudaSetDevice(device) != cudaSuccess) refuse(ncclInvalidArgument, "there is no device {}", device);
    ncclCommInitRank(&comm[rank], ndev, id, rank);
  }
  cudaSetDevice(current);
  return ncclGroupEnd();
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  finish_sequence(*comm->state->sequence);
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  ncclCommFinalize(comm);
  if (comm->state.use_count() > 1)
    fail("NCCL deadlock: ncclCommDestroy waits for a graph that uses the communicator; destroy that first");
  return leave(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  comm->state->aborted = true;
  return leave(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  *asyncError = comm->state->error;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  *count = comm->state->size;
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->state->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  *device = comm->state->device;
  return ncclSuccess;
}
