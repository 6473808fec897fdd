#include "dist/nccl_link.h"

#include <nccl.h>

#include <exception>

#include "engine/errors.h"
#include "kernels/backend.h"

namespace ringlet {
namespace {

void check(ncclResult_t result, std::string_view call) {
  if (result != ncclSuccess) throw failure("{}: {}; NCCL_DEBUG=WARN tells more", call, ncclGetErrorString(result));
}

ncclDataType_t nccl_type(View view) {
  switch (view.type) {
    case DType::f32: return ncclFloat32;
    case DType::bf16: return ncclBfloat16;
    case DType::i32: return ncclInt32;
    default: return ncclUint8;
  }
}

// NCCL takes the calling thread's current device, which making the back end has set.
class Communicator {
 public:
  Communicator(Group& group, Pool& pool) : pool_(pool.shared_from_this()), vitals_(group.vitals()) {
    ncclUniqueId id{};
    group.on_root([&] { check(ncclGetUniqueId(&id), "ncclGetUniqueId"); });
    id = group.gather(id).front();
    const Vitals::Waiting waiting(vitals_);
    check(ncclCommInitRank(&handle_, group.size(), id, group.rank()), "ncclCommInitRank");
    vitals_.set_probe([this] { return error(); });
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // After an error the job is about to be ended, and destroying could wait for ever on the other ranks.
  ~Communicator() {
    const Vitals::Waiting waiting(vitals_);
    vitals_.set_probe(nullptr);
    if (std::uncaught_exceptions() == 0) ncclCommDestroy(handle_);
  }

  ncclComm_t handle() const { return handle_; }
  cudaStream_t stream() const { return static_cast<cudaStream_t>(pool_->backend().stream()); }

 private:
  // Work that has failed on the stream mostly never ends, and a peer that hangs raises no error at all. So the watchdog
  // asks, and keeps its own deadline too.
  std::string error() const {
    ncclResult_t result = ncclSuccess;
    ncclCommGetAsyncError(handle_, &result);
    return result == ncclSuccess ? "" : fmt::format("NCCL: {}", ncclGetErrorString(result));
  }

  std::shared_ptr<Pool> pool_;
  Vitals& vitals_;
  ncclComm_t handle_ = nullptr;
};

class NcclTransport final : public Transport {
 public:
  NcclTransport(Group& group, Pool& pool) : comm_(group, pool), rank_(group.rank()), size_(group.size()) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  // Ungrouped, every rank's send would wait for a receive that is queued behind its neighbour's send.
  void exchange(View send, int to, View receive, int from) override {
    check(ncclGroupStart(), "ncclGroupStart");
    check(ncclSend(send.data, send.stored(), nccl_type(send), to, comm_.handle(), comm_.stream()), "ncclSend");
    check(ncclRecv(receive.data, receive.stored(), nccl_type(receive), from, comm_.handle(), comm_.stream()),
          "ncclRecv");
    check(ncclGroupEnd(), "ncclGroupEnd");
  }

 private:
  Communicator comm_;
  int rank_;
  int size_;
};

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(Group& group, Pool& pool) : Collectives(group.rank(), group.size(), pool), comm_(group, pool) {}

  void reduce_scatter(View buffer) override {
    const View own = own_slice(buffer);
    check(
        ncclReduceScatter(buffer.data, own.data, own.stored(), nccl_type(own), ncclSum, comm_.handle(), comm_.stream()),
        "ncclReduceScatter");
  }

  void all_gather(View buffer) override {
    const View own = own_slice(buffer);
    check(ncclAllGather(own.data, buffer.data, own.stored(), nccl_type(own), comm_.handle(), comm_.stream()),
          "ncclAllGather");
  }

  void all_reduce(View buffer) override {
    check(ncclAllReduce(buffer.data, buffer.data, buffer.stored(), nccl_type(buffer), ncclSum, comm_.handle(),
                        comm_.stream()),
          "ncclAllReduce");
  }

 private:
  Communicator comm_;
};

}  // namespace

std::shared_ptr<Transport> make_nccl_transport(Group& group, Pool& pool) {
  return std::make_shared<NcclTransport>(group, pool);
}

std::unique_ptr<Collectives> make_nccl_collectives(Group& group, Pool& pool) {
  return std::make_unique<NcclCollectives>(group, pool);
}

NcclVersions nccl_versions() {
  NcclVersions versions{.built_with = NCCL_VERSION_CODE};
  check(ncclGetVersion(&versions.loaded), "ncclGetVersion");
  return versions;
}

}  // namespace ringlet
