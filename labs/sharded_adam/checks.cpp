// Adam is held to figures from PyTorch, and the sharding to the same Adam on whole buffers.
#include <chrono>
#include <cmath>
#include <thread>

#include "dist/sharded_optimizer.h"
#include "kernels/backend.h"
#include "labs/check.h"
#include "tests/unit/thread_group.h"

namespace ringlet::lab {
namespace {

constexpr float kRate = 0.1F;
constexpr double kTolerance = 1e-5;
constexpr double kBf16Tolerance = 1e-2;

// Weights and their moments, in one piece.
struct Unsharded {
  Array weights;
  Array m = Array::zeros(weights.shape());
  Array v = Array::zeros(weights.shape());
  StepState state{.step = 0, .samples = 1, .learning_rate = kRate};
  float squared_norm = 0;

  void step(Array gradients, const Adam& adam, float max_norm) {
    ++state.step;
    squared_norm = 0;
    for (int64_t i = 0; i < gradients.size(); ++i) squared_norm += gradients[i] * gradients[i];
    // Clipped here, so that an Adam that ignores the norm does not agree with itself.
    const double scale = max_norm > 0 ? std::min(1.0, max_norm / (std::sqrt(double{squared_norm}) + 1e-6)) : 1;
    for (int64_t i = 0; i < gradients.size(); ++i) gradients[i] *= scale;
    make_reference_backend()->optimizer().adam(adam, {weights.view(), gradients.view(), &state}, m.view(), v.view());
  }
};

// Adam treats each weight by itself, and both signs alike. So the figures hold in any order and with any signs.
Array disguised(const std::vector<float>& figures) {
  Array array = Array::zeros({8 * std::ssize(figures)});
  for (int64_t i = 0; i < array.size(); ++i) {
    array[i] = figures[(i + secret_number(0, 0, 3)) % figures.size()] * (2 * secret_number(1 + i, 0, 1) - 1);
  }
  return array;
}

void check_adam(const Adam& adam, size_t steps, const std::vector<float>& expected) {
  const std::vector<std::vector<float>> gradients{{0.5, -2, 0.001, 0}, {-1, -1, 0.004, 3}, {0.25, 4, 0.002, -3}};
  Unsharded model{disguised({1, -2, 0.5, 3})};
  for (size_t step = 0; step < steps; ++step) model.step(disguised(gradients[step]), adam, 0);
  const char* rule = adam.decoupled ? "AdamW" : "Adam";
  model.weights.require_equal(fmt::format("after step {} of {}, weights", steps, rule), disguised(expected),
                              kTolerance);
}

void check_weight_decay() {
  check_adam({.weight_decay = 0.5}, 3, {0.829041, -1.788586, 0.204638, 2.761387});
  check_adam({.weight_decay = 0.5, .decoupled = true}, 3, {0.815574, -1.556579, 0.165029, 2.505950});
}

// Everybody sends everything to everybody, which does without the ring.
class PlainCollectives final : public Collectives {
 public:
  PlainCollectives(Group& group, Pool& pool, std::chrono::milliseconds delay)
      : Collectives(group.rank(), group.size(), pool), group_(group), delay_(delay) {}

  void reduce_scatter(View buffer) override {
    std::this_thread::sleep_for(delay_);
    exchange(buffer);
    backend().zero(own_slice(buffer));
    for (int other = 0; other < size(); ++other) {
      backend().elementwise().add(own_slice(buffer), own_slice(copy_from(other, buffer)), own_slice(buffer));
    }
  }

  void all_gather(View buffer) override {
    exchange(buffer);
    for (int owner = 0; owner < size(); ++owner) {
      backend().copy(slice(copy_from(owner, buffer), owner), slice(buffer, owner));
    }
  }

 private:
  void exchange(View buffer) { copies_ = group_.gather_messages(std::string(buffer.row<char>(), buffer.bytes())); }

  View copy_from(int owner, View buffer) {
    buffer.data = copies_[owner].data();
    return buffer;
  }

  Group& group_;
  std::chrono::milliseconds delay_;
  std::vector<std::string> copies_;
};

struct Job {
  int ranks = 3;
  int64_t bucket_bytes = 512;
  float clip_norm = 0;
  DType storage = DType::f32;
  bool overlaps = false;  // The collectives run on a thread, and take their time.
};

struct TwoParameters : Module {
  Parameter first{this, "first", {.shape = {128}, .spread = 1}};
  Parameter second{this, "second", {.shape = {256}, .spread = 1}};

  Tensor forward(Context& /*cx*/, Tensor x) override { return x; }
};

Array array_from(View view) {
  Array array = Array::unwritten({view.stored()});
  make_reference_backend()->elementwise().convert(view, array.view());
  return array;
}

// The sum of the gradients of ranks `first` up to `end`. Its size changes with the step, so that clipping shows.
Array gradients_of(int first, int end, int step, int64_t count) {
  Array sum = Array::zeros({count});
  for (int rank = first; rank < end; ++rank) {
    const Array part = Array::random({count}, 10 * step + rank);
    for (int64_t i = 0; i < count; ++i) sum[i] += part[i] * step;
  }
  return sum;
}

// Does to the gradients and their hooks what the tape would.
void backward(const Parameters& parameters, Array gradients) {
  make_reference_backend()->copy(gradients.view(), parameters.gradients());
  for (const Parameters::Placed& parameter : parameters.placed()) {
    parameter.gradient->written = true;
    parameter.gradient->on_ready();
  }
}

void require_own_slices(const std::string& where, const std::vector<ShardedOptimizer::Shard>& shards, Array& expected) {
  for (const ShardedOptimizer::Shard& shard : shards) {
    if (!shard.values) continue;
    array_from(shard.values)
        .require_equal(fmt::format("{} in the slice from weight {}", where, shard.range.begin),
                       array_from(expected.view().range(shard.range.begin, shard.range.size())), kTolerance);
  }
}

void train(const Job& job, Group& group) {
  Context cx(make_reference_backend(job.storage));
  TwoParameters model;
  Parameters parameters(cx, model, {.shards = job.ranks});
  const auto side_pool = std::make_shared<Pool>(cx.backend().fork());
  PlainCollectives collectives(group, job.overlaps ? *side_pool : cx.pool(),
                               std::chrono::milliseconds(job.overlaps ? 10 : 0));
  Unsharded expected{array_from(model.second.exact.view().range(0, parameters.weights().stored()))};  // It lies first.
  ShardedOptimizer optimizer(cx, parameters, collectives, {.clip_norm = job.clip_norm}, job.bucket_bytes);

  const int64_t count = expected.weights.size();
  for (int step = 1; step <= 3; ++step) {
    expected.step(gradients_of(0, job.ranks, step, count), {}, job.clip_norm);
    cx.begin_step(expected.state);
    backward(parameters, gradients_of(group.rank(), group.rank() + 1, step, count));
    optimizer.step();

    const std::string where = fmt::format("after step {} on rank {} of {}", step, group.rank(), job.ranks);
    array_from(parameters.weights())
        .require_equal(where + ", weights", expected.weights, job.storage == DType::bf16 ? kBf16Tolerance : kTolerance);
    require_own_slices(where + ", master weights", optimizer.shards(0), expected.weights);
    if (job.clip_norm > 0) {
      require_equal(where + ", the norm", optimizer.gradient_norm(), std::sqrt(expected.squared_norm), kTolerance);
    }
    require_own_slices(where + ", m", optimizer.shards(1), expected.m);
  }
}

void check_first_step() { check_adam({}, 1, {0.9, -1.9, 0.400001, 3}); }

void check_sharding(const Job& job) {
  check_first_step();  // Or two Adams that do nothing would agree.
  run_thread_group(job.ranks, [&](const std::shared_ptr<Group>& group) { train(job, *group); });
}

}  // namespace

Checks checks() {
  return {{"first_step", check_first_step},
          {"later_steps", [] { check_adam({}, 3, {0.950279, -1.827418, 0.222170, 2.930105}); }},
          {"weight_decay", check_weight_decay},
          {"one_rank", [] { check_sharding({.ranks = 1}); }},
          {"one_bucket", [] { check_sharding({.bucket_bytes = ShardedOptimizer::kBucketBytes}); }},
          {"many_buckets", [] { check_sharding({}); }},
          {"clipping", [] { check_sharding({.clip_norm = 10}); }},
          {"overlap", [] { check_sharding({.clip_norm = 10, .overlaps = true}); }},
          {"bf16", [] { check_sharding({.storage = DType::bf16}); }}};
}

}  // namespace ringlet::lab
