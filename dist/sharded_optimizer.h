#pragma once

#include <vector>

#include "dist/buckets.h"
#include "dist/collectives.h"
#include "dist/communication_thread.h"
#include "engine/optimizer.h"
#include "kernels/geometry.h"

namespace ringlet {

// Data-parallel training in which rank r owns slice r of every bucket, and holds the optimizer's state for those slices
// alone: the moments, and under bf16 the f32 master weights.
//
// An all-reduce is a reduce-scatter and then an all-gather. Between the two, each rank has the summed gradient of
// exactly its own slices, so it updates those, and the all-gather spreads new weights instead of gradients. The traffic
// is the same, and the optimizer's memory and work are divided by the number of ranks.
//
// If the collectives have a pool other than the context's, they run beside the network: on a GPU on their back end's
// stream, with the updates, and on the CPU on a thread.
class ShardedOptimizer {
 public:
  static constexpr int64_t kBucketBytes = 32 << 20;

  // Make it after loading any weights. From here on, backward reduce-scatters each bucket as soon as its gradients are
  // complete. Its update follows at once, unless it has to wait for that thread or for clipping's norm.
  ShardedOptimizer(Context& cx, Parameters& parameters, Collectives& collectives, const OptimizerSettings& settings,
                   int64_t bucket_bytes = kBucketBytes);
  ShardedOptimizer(const ShardedOptimizer&) = delete;
  ShardedOptimizer& operator=(const ShardedOptimizer&) = delete;
  ~ShardedOptimizer();

  // Call once after each backward. Leaves every rank with the same new weights, and clears the gradients.
  void step() {
    update();
    gather();
  }

  // The parts of step(), for a loop that overlaps the all-gather with the next forward pass.
  void update();        // Only the own slices are new.
  void start_gather();  // Forward may begin: each op waits for just the weights that it reads.
  void gather();        // All weights are new.

  // While this is set, backward only adds to the gradients. Clear it before the last of a step's passes.
  void keep_accumulating(bool more_to_come) { accumulating_ = more_to_come; }

  // Of the whole gradient that the last update used, before clipping.
  double gradient_norm();

  // What saving needs. State 0 is the f32 weights, and the others are the moments.
  struct Shard {
    Span range;  // In the flat buffers.
    int owner = 0;
    View values;  // Null on the other ranks.
  };
  const Parameters& parameters() const { return parameters_; }
  std::vector<Shard> shards(int state) const;  // All ranks'.
  void weights_replaced();                     // Call after writing to state 0.

  int64_t state_bytes() const { return optimizer_.state_bytes() + master_.view().bytes(); }  // On this rank.

 private:
  struct Arrival {
    Mark on_stream;
    CommunicationThread::Ticket on_thread = 0;
  };
  struct PendingUpdate {
    Span bucket;
    CommunicationThread::Ticket reduced = 0;
  };

  View own_slice(View flat, Span bucket) const;
  View own_state(const Tensor& state, Span bucket) const;
  View own_master(Span bucket) const;
  int64_t owned_before(int64_t position) const;
  void follow_network();  // What the side does next waits for what the network has enqueued.
  void rejoin_network();  // The other way round, collectives included.
  CommunicationThread::Ticket send(std::function<void()> collective);
  void wait_for(CommunicationThread::Ticket ticket);
  void gradient_ready(size_t index);
  void update_bucket(Span bucket, const float* squared_norm);
  const float* global_squared_norm();

  Context& cx_;
  const Parameters& parameters_;
  Collectives& collectives_;
  Pool& side_pool_;  // Where the updates run: beside the network, if they can.
  Backend& side_;
  Buckets buckets_;
  Optimizer optimizer_;
  Tensor master_;        // Empty under f32, where the weights themselves serve.
  Tensor squared_norm_;  // The first element; the rest lets it divide into slices.
  std::vector<PendingUpdate> pending_;
  std::vector<Arrival> gathered_;  // For each parameter, while an all-gather is under way.
  bool accumulating_ = false;
  CommunicationThread::Ticket last_sent_ = 0;
  CommunicationThread communication_;  // Last, since its errands use the rest.
};

}  // namespace ringlet
