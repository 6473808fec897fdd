#include "dist/sharded_optimizer.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/errors.h"
#include "engine/profile.h"
#include "kernels/backend.h"
#include "kernels/profiler_range.h"

namespace ringlet {
namespace {

View bucket_of(View flat, Span bucket) { return flat.range(bucket.begin, bucket.size()); }

bool needs_thread(const Context& cx, const Collectives& collectives) {
  return cx.backend().stream() == nullptr && collectives.size() > 1 && &collectives.pool() != &cx.pool();
}

}  // namespace

ShardedOptimizer::ShardedOptimizer(Context& cx, Parameters& parameters, Collectives& collectives,
                                   const OptimizerSettings& settings, int64_t bucket_bytes)
    : cx_(cx),
      parameters_(parameters),
      collectives_(collectives),
      side_pool_(needs_thread(cx, collectives) ? cx.pool() : collectives.pool()),
      side_(side_pool_.backend()),
      buckets_(parameters, collectives.size(), bucket_bytes),
      optimizer_(cx, settings, parameters.weights().stored() / collectives.size()),
      squared_norm_(cx.empty({collectives.size() * Parameters::kSliceAlignment}, DType::f32)),
      gathered_(parameters.placed().size()),
      communication_(needs_thread(cx, collectives)) {
  if (parameters.weights().type != DType::f32) {
    master_ = cx.empty({parameters.weights().stored() / collectives.size()}, DType::f32);
    const Tensor exact = parameters.take_exact();
    for (const Span bucket : buckets_.ranges()) cx.backend().copy(own_slice(exact.view(), bucket), own_master(bucket));
  }
  for (size_t i = 0; i < parameters.placed().size(); ++i) {
    optimizer_.start_range(owned_before(parameters.placed()[i].range.begin), parameters.placed()[i].parameter->spec);
    parameters.placed()[i].gradient->on_ready = [this, i] {
      const Profile::Scope scope(cx_.profile, Profile::kOptimizer);
      if (!accumulating_) gradient_ready(i);
    };
    parameters.placed()[i].gradient->on_weights_needed = [this, i] {
      communication_.wait_for(gathered_[i].on_thread);
      cx_.backend().wait_for(gathered_[i].on_stream);
    };
  }
}

ShardedOptimizer::~ShardedOptimizer() {
  for (const Parameters::Placed& parameter : parameters_.placed()) {
    parameter.gradient->on_ready = nullptr;
    parameter.gradient->on_weights_needed = nullptr;
  }
}

View ShardedOptimizer::own_slice(View flat, Span bucket) const {
  return collectives_.own_slice(bucket_of(flat, bucket));
}

// A rank's state holds its slices of all buckets, end to end.
View ShardedOptimizer::own_state(const Tensor& state, Span bucket) const {
  return state.view().range(bucket.begin / collectives_.size(), bucket.size() / collectives_.size());
}

View ShardedOptimizer::own_master(Span bucket) const {
  return master_ ? own_state(master_, bucket) : own_slice(parameters_.weights(), bucket);
}

// Turns a place in the flat buffers into one in this rank's state.
int64_t ShardedOptimizer::owned_before(int64_t position) const {
  int64_t count = 0;
  for (const Span bucket : buckets_.ranges()) {
    const int64_t slice = bucket.size() / collectives_.size();
    count +=
        std::clamp<int64_t>(position - bucket.begin - collectives_.place_of(collectives_.rank()) * slice, 0, slice);
  }
  return count;
}

void ShardedOptimizer::follow_network() { side_.wait_for(cx_.backend().mark()); }

CommunicationThread::Ticket ShardedOptimizer::send(std::function<void()> collective) {
  const Profile::Scope scope(cx_.profile, Profile::kCommunication);
  return last_sent_ = communication_.send(std::move(collective));
}

void ShardedOptimizer::wait_for(CommunicationThread::Ticket ticket) {
  const Profile::Scope scope(cx_.profile, Profile::kCommunication);
  communication_.wait_for(ticket);
}

void ShardedOptimizer::rejoin_network() {
  wait_for(last_sent_);
  cx_.backend().wait_for(side_.mark());
  std::ranges::fill(gathered_, Arrival{});
}

void ShardedOptimizer::gradient_ready(size_t index) {
  if (buckets_.is_ready(index)) throw bad_input("backward ran twice without the optimizer's step between");
  const Gradient& gradient = *parameters_.placed()[index].gradient;
  if (!gradient.written) cx_.backend().zero(gradient.value.view());  // It did not lead to the loss.

  for (const Span bucket : buckets_.mark_ready(index)) {
    const ProfilerRange range("reduce-scatter");
    follow_network();
    const View gradients = bucket_of(parameters_.gradients(), bucket);
    const CommunicationThread::Ticket reduced = send([this, gradients] { collectives_.reduce_scatter(gradients); });
    if (optimizer_.clips() || communication_.has_thread()) {
      pending_.push_back({bucket, reduced});
    } else {
      update_bucket(bucket, nullptr);  // The rest of backward no longer reads these weights.
    }
  }
}

// lab: sharded_adam
void ShardedOptimizer::update_bucket(Span bucket, const float* squared_norm) {
  optimizer_.update(side_,
                    {.weights = own_master(bucket),
                     .gradients = own_slice(parameters_.gradients(), bucket),
                     .state = cx_.step(),
                     .squared_norm = squared_norm,
                     .working = master_ ? own_slice(parameters_.weights(), bucket) : View{}},
                    bucket.begin / collectives_.size());
}

const float* ShardedOptimizer::global_squared_norm() {
  const View sum = squared_norm_.view().range(0, 1);
  wait_for(last_sent_);
  side_.zero(squared_norm_.view());
  for (const Span bucket : buckets_.ranges()) {
    const View own = own_slice(parameters_.gradients(), bucket);
    side_.reduce().sum_squares(own, accumulate(sum), side_pool_.workspace(side_.reduce().workspace_bytes(own)));
  }
  wait_for(send([this] { collectives_.all_reduce(squared_norm_.view()); }));
  return sum.row();
}
// end of lab

void ShardedOptimizer::update() {
  const ProfilerRange range("update");
  for (size_t i = 0; i < parameters_.placed().size(); ++i) {
    if (!buckets_.is_ready(i)) gradient_ready(i);  // Forward did not use it.
    parameters_.placed()[i].gradient->written = false;
  }
  buckets_.reset();

  const float* squared_norm = optimizer_.clips() ? global_squared_norm() : nullptr;
  for (const auto& [bucket, reduced] : pending_) {
    wait_for(reduced);
    update_bucket(bucket, squared_norm);
  }
  pending_.clear();
  rejoin_network();
}

// Back to front, which is the order that forward needs them in.
void ShardedOptimizer::start_gather() {
  const ProfilerRange range("all-gather");
  follow_network();
  for (const Span bucket : std::views::reverse(buckets_.ranges())) {
    const View weights = bucket_of(parameters_.weights(), bucket);
    const CommunicationThread::Ticket ticket = send([this, weights] { collectives_.all_gather(weights); });
    const Arrival arrived{side_.mark(), ticket};
    for (size_t i = 0; i < gathered_.size(); ++i) {
      if (bucket.contains(parameters_.placed()[i].range.begin)) gathered_[i] = arrived;
    }
  }
}

void ShardedOptimizer::gather() {
  start_gather();
  rejoin_network();
}

double ShardedOptimizer::gradient_norm() {
  follow_network();
  float squared = 0;
  side_.download(global_squared_norm(), &squared, sizeof(squared));
  return std::sqrt(squared);
}

std::vector<ShardedOptimizer::Shard> ShardedOptimizer::shards(int state) const {
  const int ranks = collectives_.size();
  std::vector<Shard> shards;
  for (const Span bucket : buckets_.ranges()) {
    const int64_t count = bucket.size() / ranks;
    const View own = state == 0 ? own_master(bucket) : own_state(optimizer_.moments()[state - 1], bucket);
    for (int owner = 0; owner < ranks; ++owner) {
      const int64_t first = bucket.begin + collectives_.place_of(owner) * count;
      shards.push_back({{first, first + count}, owner, owner == collectives_.rank() ? own : View{}});
    }
  }
  return shards;
}

void ShardedOptimizer::weights_replaced() {
  for (const Span bucket : buckets_.ranges()) {
    if (master_) cx_.backend().elementwise().convert(own_master(bucket), own_slice(parameters_.weights(), bucket));
  }
  gather();
}

}  // namespace ringlet
