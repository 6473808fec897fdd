#include "dist/nccl_link.h"

#include <nccl.h>

#include <algorithm>
#include <exception>

#include "engine/errors.h"
#include "kernels/backend.h"

namespace ringlet {
namespace {

// The result names only the kind of error. NCCL keeps the cause of the last one apart.
std::string describe(ncclResult_t result) {
  return fmt::format("{}: {}", ncclGetErrorString(result), ncclGetLastError(nullptr));
}

void check(ncclResult_t result, std::string_view call) {
  if (result != ncclSuccess) throw failure("{}: {}", call, describe(result));
}

// One from each rank.
std::vector<ncclUniqueId> gather_ids(Group& group, bool needs_one) {
  ncclUniqueId id{};
  group.together([&] {
    if (needs_one) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  });
  return group.gather(id);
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
  Communicator(Group& group, Pool& pool, const ncclUniqueId& id, int rank, int size)
      : pool_(pool.shared_from_this()), vitals_(group.vitals()) {
    const Vitals::Waiting waiting(vitals_);
    check(ncclCommInitRank(&handle_, size, id, rank), "ncclCommInitRank");
    vitals_.set_probe(this, [this] { return error(); });
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // After an error, destroying could wait for ever on the other ranks.
  ~Communicator() {
    const Vitals::Waiting waiting(vitals_);
    vitals_.set_probe(this, nullptr);
    std::uncaught_exceptions() == 0 ? ncclCommDestroy(handle_) : ncclCommAbort(handle_);
  }

  ncclComm_t handle() const { return handle_; }
  cudaStream_t stream() const { return static_cast<cudaStream_t>(pool_->backend().stream()); }

 private:
  // Work that has failed on the stream mostly never ends, and a peer that hangs raises no error at all. So the watchdog
  // asks, and keeps its own deadline too.
  std::string error() const {
    ncclResult_t result = ncclSuccess;
    ncclCommGetAsyncError(handle_, &result);
    return result == ncclSuccess ? "" : "NCCL: " + describe(result);
  }

  std::shared_ptr<Pool> pool_;
  Vitals& vitals_;
  ncclComm_t handle_ = nullptr;
};

// NCCL shares a communicator's channels out among all its peers, so in one of eight ranks a link would get 4 of 32.
// Here each link is a communicator of two. Link i goes from member i to the next.
class NcclLinks final : public RingLinks {
 public:
  NcclLinks(Group& group, const std::vector<int>& members, Pool& pool)
      : rank_(static_cast<int>(std::ranges::find(members, group.rank()) - members.begin())),
        size_(static_cast<int>(members.size())),
        sender_(pool.backend()),
        receiver_(size_ > 2 ? sender_.fork() : nullptr) {
    const std::vector<ncclUniqueId> ids = gather_ids(group, size_ > 2 || (size_ == 2 && rank_ == 0));
    if (size_ == 2) right_ = std::make_unique<Communicator>(group, pool, ids[members[0]], rank_, 2);
    if (size_ <= 2) return;
    in_link_order(
        [&] { right_ = std::make_unique<Communicator>(group, pool, ids[members[rank_]], kSender, 2); },
        [&] { left_ = std::make_unique<Communicator>(group, pool, ids[members[left_link()]], kReceiver, 2); });
  }

  // Destroying waits for the other end, as joining does.
  ~NcclLinks() override {
    in_link_order([&] { right_.reset(); }, [&] { left_.reset(); });
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  // Each communicator has a kernel of its own, so with two the receive needs a second stream to run beside the send.
  // Ungrouped, the first send would wait on the host for a neighbour that is sending too.
  void exchange(View send, int to, View receive, int from) override {
    if (left_) receiver_->wait_for(sender_.mark());
    const auto to_right = [&] {
      check(ncclSend(send.data, send.stored(), nccl_type(send), left_ ? kReceiver : to, right_->handle(),
                     right_->stream()),
            "ncclSend");
    };
    const auto from_left = [&] {
      const Communicator& link = left_ ? *left_ : *right_;
      check(ncclRecv(receive.data, receive.stored(), nccl_type(receive), left_ ? kSender : from, link.handle(),
                     left_ ? static_cast<cudaStream_t>(receiver_->stream()) : link.stream()),
            "ncclRecv");
    };
    check(ncclGroupStart(), "ncclGroupStart");
    in_link_order(to_right, from_left);
    check(ncclGroupEnd(), "ncclGroupEnd");
    if (left_) sender_.wait_for(receiver_->mark());
  }

 private:
  static constexpr int kSender = 0;
  static constexpr int kReceiver = 1;

  int left_link() const { return (rank_ + size_ - 1) % size_; }

  // Even links first. All ranks so agree on one order, and none waits in a circle, even where the two run in turn.
  template <class OnRight, class OnLeft>
  void in_link_order(const OnRight& on_right, const OnLeft& on_left) const {
    const bool right_is_first = std::pair(rank_ % 2, rank_) < std::pair(left_link() % 2, left_link());
    if (right_is_first) on_right();
    on_left();
    if (!right_is_first) on_right();
  }

  int rank_;
  int size_;
  Backend& sender_;
  std::shared_ptr<Backend> receiver_;
  std::unique_ptr<Communicator> right_;  // In a ring of two, it serves both ways.
  std::unique_ptr<Communicator> left_;
};

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(Group& group, Pool& pool)
      : Collectives(group.rank(), group.size(), pool),
        comm_(group, pool, gather_ids(group, group.is_root()).front(), group.rank(), group.size()) {}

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

std::shared_ptr<RingLinks> make_nccl_links(Group& group, const std::vector<int>& members, Pool& pool) {
  return std::make_shared<NcclLinks>(group, members, pool);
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
