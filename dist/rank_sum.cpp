#include "dist/rank_sum.h"

#include "dist/nccl_link.h"
#include "dist/ring.h"
#include "kernels/backend.h"

namespace ringlet {
namespace {

class SumChannel final : public Transport {
 public:
  explicit SumChannel(Group& group) : group_(group) {}

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  void exchange(View send, int to, View receive, int from) override {
    group_.exchange_on(Group::Channel::sums, send, to, receive, from);
  }

 private:
  Group& group_;
};

// By way of a copy, which is on the host and divides into slices.
void sum_on_host(Collectives& ring, Backend& device, View values) {
  const int64_t count = round_up(values.stored(), ring.size());
  std::vector<float> copy(count);
  device.download(values.data, copy.data(), values.bytes());
  ring.all_reduce({copy.data(), DType::f32, 1, count, count});
  device.upload(copy.data(), values.data, values.bytes());
}

}  // namespace

// These sums are short, and the network waits for each. NCCL's own all-reduce takes one launch for any length.
RankSum make_rank_sum(const std::shared_ptr<Group>& group, Link link, Pool& pool) {
  if (group->size() == 1) return {};
  const auto made = std::make_shared<std::unique_ptr<Collectives>>();
  const auto add = [group, link, made, device = pool.shared_from_this()](View values) {
    std::unique_ptr<Collectives>& collectives = *made;
    if (link == Link::nccl) {
      if (!collectives) collectives = make_nccl_collectives(*group, *device);
      return collectives->all_reduce(values);
    }
    if (!collectives)
      collectives = std::make_unique<Ring>(std::make_shared<SumChannel>(*group),
                                           *std::make_shared<Pool>(make_reference_backend()));
    sum_on_host(*collectives, device->backend(), values);
  };
  return {add, group->rank(), group->size()};
}

}  // namespace ringlet
