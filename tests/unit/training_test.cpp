// The input pipeline, and the parts of the trainer that need a network with odd shapes or a planted fault.
#include <atomic>
#include <fstream>
#include <numeric>
#include <set>
#include <thread>

#include "dist/ring.h"
#include "io/data/cache.h"
#include "io/data/prefetcher.h"
#include "io/data/sampler.h"
#include "io/model/torch_layout.h"
#include "kernels/cpu/threads.h"
#include "tests/unit/folder.h"
#include "tests/unit/thread_group.h"
#include "train/run/checkpoint/file.h"
#include "train/step/sync_check.h"
#include "train/step/training_step.h"
#include "train/trainer.h"

namespace ringlet {
namespace {

using testing::ElementsAre;

std::vector<int64_t> epoch_of(Sampler& sampler, int64_t epoch) {
  std::vector<int64_t> rows;
  for (int64_t step = 1; step <= sampler.steps_per_epoch(); ++step) {
    std::ranges::copy(sampler.batch(epoch * sampler.steps_per_epoch() + step), std::back_inserter(rows));
  }
  return rows;
}

TEST(Sampler, TakesEveryRowOnceAnEpochInAnOrderThatOnlySeedAndEpochDecide) {
  std::vector<int64_t> rows(50);
  std::iota(rows.begin(), rows.end(), 100);
  Sampler sampler(rows, 8, 1);
  Sampler other_batch(rows, 7, 1);
  Sampler other_seed(rows, 8, 2);
  Sampler unshuffled(rows, 8, std::nullopt);

  const std::vector<int64_t> first = epoch_of(sampler, 0);
  EXPECT_THAT(first, testing::UnorderedElementsAreArray(rows));
  EXPECT_EQ(sampler.batch(7).size(), 2);
  EXPECT_NE(epoch_of(sampler, 1), first);
  EXPECT_EQ(epoch_of(other_batch, 2), epoch_of(sampler, 2));
  EXPECT_NE(epoch_of(other_seed, 0), first);
  EXPECT_EQ(epoch_of(unshuffled, 1), rows);
}

TEST(Prefetcher, HandsOverBatchesInOrderWithTheRestZero) {
  for (const int threads : {0, 1, 3}) {
    Prefetcher prefetcher(threads, 3, 1);
    for (const int count : {3, 0, 2}) {
      prefetcher.request(count, [count](int64_t index, std::span<uint8_t> sample) { sample[0] = 10 * count + index; });
    }
    EXPECT_THAT(prefetcher.take(), ElementsAre(30, 31, 32));
    EXPECT_THAT(prefetcher.take(), ElementsAre(0, 0, 0));
    EXPECT_THAT(prefetcher.take(), ElementsAre(20, 21, 0));
  }
}

TEST(Prefetcher, ThrowsTheFirstBadSampleWhenItsBatchIsTaken) {
  Prefetcher prefetcher(4, 8, 1);
  prefetcher.request(8, [](int64_t, std::span<uint8_t>) {});
  prefetcher.request(8, [](int64_t index, std::span<uint8_t>) {
    if (index >= 3) throw bad_input("sample {}", index);
  });
  EXPECT_NO_THROW(prefetcher.take());
  EXPECT_THAT([&] { prefetcher.take(); }, fails_with("sample 3"));
}

struct CountedReads final : Dataset {
  mutable std::atomic<int> reads = 0;

  int64_t size() const override { return 10; }
  int32_t label(int64_t /*row*/) const override { return 0; }
  bool in_memory() const override { return false; }
  std::string where(int64_t /*row*/) const override { return ""; }
  void read(int64_t row, std::span<uint8_t> sample) const override {
    ++reads;
    std::ranges::fill(sample, row);
  }
};

TEST(Cache, KeepsAsManySamplesAsItsBoundAllows) {
  const auto source = std::make_shared<CountedReads>();
  Data data{.train = Split(source)};
  cache_samples(data, 45'000);
  std::vector<uint8_t> sample(10'000);
  for (int64_t read = 0; read < 20; ++read) {
    data.train.dataset->read(read % 10, sample);
    EXPECT_EQ(sample.back(), read % 10);
  }
  EXPECT_EQ(source->reads, 10 + 6);
}

// `count` augmented copies of one line of pixels, from 0 to 255.
std::vector<std::vector<long>> augmented(const std::vector<uint8_t>& line, int64_t channels, int64_t count,
                                         const Augmentation& augmentation) {
  Context cx(make_reference_backend());
  cx.begin_step({.samples = count});
  const int64_t width = std::ssize(line) / channels;
  const Tensor bytes = cx.empty({1, 1, width, channels}, DType::u8);
  bytes.upload(line);
  const Tensor images =
      prepare_batch(cx, bytes, {3, width}, labels_of(cx, std::vector<int32_t>(count, 0)), augmentation);
  const std::vector<float> values = images.download();
  std::vector<std::vector<long>> middles(count);
  for (int64_t i = 0; i < count; ++i) {
    for (const float value : std::span(values).subspan((3 * i + 1) * line.size(), line.size()))
      middles[i].push_back(std::lround(255 * value));
  }
  return middles;
}

TEST(Augmentation, MirrorsAboutHalfOfTheImagesAndKeepsChannelsInOrder) {
  const auto images = augmented({1, 2, 3, 4, 5, 6}, 3, 400, {.flip = true});
  EXPECT_THAT(images, testing::Each(testing::AnyOf(ElementsAre(1, 2, 3, 4, 5, 6), ElementsAre(4, 5, 6, 1, 2, 3))));
  EXPECT_NEAR(std::ranges::count(images, images.front()), 200, 40);
}

TEST(Augmentation, CropsWindowsFromTheLeastShareToTheWhole) {
  std::vector<uint8_t> ramp(100);
  std::iota(ramp.begin(), ramp.end(), 0);
  std::set<long> widths;
  for (const std::vector<long>& image : augmented(ramp, 1, 200, {.crop = 0.5}))
    widths.insert(image.back() - image.front() + 1);
  EXPECT_THAT(*widths.begin(), testing::AllOf(testing::Ge(50), testing::Le(53)));
  EXPECT_GE(*widths.rbegin(), 97);
}

TEST(Augmentation, ShiftsEachWayAndFillsWithBlack) {
  const auto images = augmented({1, 2, 3}, 1, 50, {.shift = 1});
  EXPECT_THAT(std::set(images.begin(), images.end()),
              ElementsAre(ElementsAre(0, 1, 2), ElementsAre(1, 2, 3), ElementsAre(2, 3, 0)));
}

// One rank that trains OddNet. Only rank 0 has labelled samples, so any number of ranks computes the same.
struct OddRank {
  static inline const Model kModel{.build = [](const Problem&) { return std::make_unique<OddNet>(); }};
  static constexpr int64_t kBucketBytes = 700;

  OddRank(const std::shared_ptr<Group>& ranks, uint64_t seed)
      : group(ranks),
        replica(kModel, {.seed = seed, .precision = Precision::fp32}, {}, {}, ranks->size()),
        collectives(make_collectives(ranks, {}, Algorithm::ring, replica.cx.pool())),
        optimizer(replica.cx, replica.parameters, *collectives, {}, kBucketBytes) {}

  void train(int64_t step) {
    Context& cx = replica.cx;
    cx.begin_step({.step = step, .samples = 2, .learning_rate = 0.01F});
    const Tensor logits = (*replica.network)(cx, random_tensor(cx, {2, 6, 6, 2}, step));
    cx.backward(cross_entropy(cx, logits,
                              labels_of(cx, group->is_root() ? std::vector{1, 4} : std::vector{kNoLabel, kNoLabel})));
    optimizer.step();
  }

  std::vector<std::vector<float>> weights() const {
    std::vector<std::vector<float>> all;
    for (const Parameter* parameter : replica.network->parameters()) all.push_back(parameter->value.download());
    return all;
  }

  std::shared_ptr<Group> group;
  Replica replica;
  std::unique_ptr<Collectives> collectives;
  ShardedOptimizer optimizer;
};

using CheckpointFile = InFolder;

TEST_F(CheckpointFile, CarriesWeightsMomentsAndUntrainedStateToAnyNumberOfRanks) {
  const std::filesystem::path path = folder / "step.safetensors";
  const TrainingState state{.identity = {.settings = "{}"}, .moments = moment_names({})};
  std::vector<std::vector<float>> expected;
  run_thread_group(3, [&](const std::shared_ptr<Group>& group) {
    OddRank rank(group, 1);
    dynamic_cast<OddNet&>(*rank.replica.network).offset.value.upload<float>({1, 2, 3, 4, 5});
    rank.train(1);
    save_checkpoint(path, {}, state, *rank.replica.network, rank.optimizer, *group);
    rank.train(2);
    if (group->is_root()) expected = rank.weights();
  });
  for (const int ranks : {1, 2, 5}) {
    run_thread_group(ranks, [&](const std::shared_ptr<Group>& group) {
      OddRank rank(group, 2);
      load_checkpoint(path, state, *rank.replica.network, rank.optimizer, *group);
      rank.train(2);
      const std::vector<std::vector<float>> weights = rank.weights();
      for (size_t i = 0; i < weights.size(); ++i)
        EXPECT_THAT(weights[i], testing::Pointwise(testing::FloatNear(1e-6F), expected[i]));
    });
  }
}

struct PartlyFrozen : OddNet {
  PartlyFrozen() { shared.freeze(); }

  Parameter mean{this, "mean", {.shape = {5}, .spread = 1, .statistic = true}};
};

// The second start draws other values, so it has the first one's only if the checkpoint brings them.
TEST_F(CheckpointFile, KeepsFrozenWeightsAndStatisticsBitForBitThroughBf16Training) {
  const TrainingState state{.identity = {.settings = "{}"}, .moments = moment_names({})};
  const auto start = [&](const std::shared_ptr<Group>& group, bool resumes) {
    Context cx(make_reference_backend(DType::bf16));
    PartlyFrozen net;
    Parameters parameters(cx, net, {.seed = resumes ? 2U : 1U, .shards = group->size()});
    Ring ring(group, cx.pool());
    ShardedOptimizer optimizer(cx, parameters, ring, {.weight_decay = 0.1F});
    if (resumes) load_checkpoint(folder / "step", state, net, optimizer, *group);
    cx.begin_step({.samples = 1, .learning_rate = 0.01F});
    cx.backward(cross_entropy(cx, net(cx, random_tensor(cx, {1, 6, 6, 2}, 1)), labels_of(cx, {1})));
    optimizer.step();
    save_checkpoint(folder / "step", {}, state, net, optimizer, *group);
    save_model(folder / "model", {}, net, optimizer, *group);
    EXPECT_EQ(net.shared.weight.value.gradient, nullptr);
    EXPECT_EQ(net.shared.weight.value.download(), from_bf16(to_bf16(net.shared.weight.exact.download())));
    EXPECT_EQ(net.mean.value.type(), DType::f32);
  };
  run_thread_group(2, [&](const std::shared_ptr<Group>& group) { start(group, false); });
  run_thread_group(3, [&](const std::shared_ptr<Group>& group) { start(group, true); });

  Context cx(make_reference_backend());
  PartlyFrozen first;
  const Parameters in_f32(cx, first, {.seed = 1});
  SafetensorsReader model(folder / "model");
  for (const Parameter* parameter : {&first.shared.weight, &first.shared.bias, &first.mean, &first.conv.bias}) {
    const std::vector<float> drawn = to_channels_first(parameter->value.download(), parameter->spec.shape);
    const bool trained = parameter == &first.conv.bias;
    EXPECT_NE(drawn, from_bf16(to_bf16(drawn)));
    EXPECT_EQ(model.read(parameter->name, 0, std::ssize(drawn)) != drawn, trained) << parameter->name;
    EXPECT_EQ(SafetensorsReader(folder / "step").tensors().contains("optimizer.exp_avg." + parameter->name), trained);
  }
}

// What its author might change between two starts of a run.
struct Edited : Module {
  Edited(int64_t width, Act act, float dropout_rate)
      : first(this, "first", {.in = {1}, .out = width, .act = act}),
        last(this, "last", {.in = {width}, .out = 1}),
        rate(dropout_rate) {}

  Linear first;
  Linear last;
  float rate;

  Tensor forward(Context& cx, Tensor x) override { return last(cx, dropout(cx, first(cx, x), rate)); }
};

using Resuming = InFolder;

TEST_F(Resuming, KnowsANetworkByItsOpsAndNotByItsName) {
  std::ofstream(folder / "t.csv") << "x,y\n0.5,1.5\n2.5,3.5\n1.5,0.5\n";
  const auto start = [&](int64_t steps, int64_t width, Act act, float rate) {
    const Model model{.name = "edited",
                      .build = [=](const Problem&) { return std::make_unique<Edited>(width, act, rate); },
                      .for_tables = true};
    const Flags flags{.model = model.name,
                      .data = folder / "t.csv",
                      .target = "y",
                      .max_steps = steps,
                      .device = DeviceChoice::cpu,
                      .out = folder / "run"};
    RunSummary result;
    run_thread_group(1, [&](const std::shared_ptr<Group>& group) { result = train(group, model, flags); });
    return result;
  };
  start(2, 4, Act::relu, 0.5F);
  for (const int64_t steps : {2, 3}) {
    EXPECT_THAT([&] { start(steps, 5, Act::relu, 0.5F); }, fails_with("another network"));
    EXPECT_THAT([&] { start(steps, 4, Act::none, 0.5F); }, fails_with("another network"));
  }
  EXPECT_THAT([&] { start(2, 4, Act::relu, 0.25F); }, fails_with("dropout_rates [0.5]"));
  EXPECT_EQ(start(3, 4, Act::relu, 0.25F).resumed_from, 2);
}

TEST(Threads, RunEveryTaskOnceAndNeverTwoAtOnceUnderOneNumber) {
  for (int round = 0; round < 500; ++round) {
    const cpu::Threads threads(1 + round % 5);
    std::vector<int> runs(round % 13);
    std::vector<std::atomic<int>> users(threads.count());
    threads.run_numbered(std::ssize(runs), [&](int64_t task, int thread) {
      runs[task] += ++users.at(thread);
      std::this_thread::yield();
      --users.at(thread);
    });
    EXPECT_THAT(runs, testing::Each(1));
  }
}

TEST(CheckSync, NamesTheRankAndTheTensorThatDiffer) {
  run_thread_group(3, [](const std::shared_ptr<Group>& group) {
    OddRank rank(group, 1);
    rank.train(1);
    EXPECT_NO_THROW(require_same_weights(*group, *rank.replica.network, 1));
    if (group->rank() == 2) dynamic_cast<OddNet&>(*rank.replica.network).shared.bias.value.view().row()[4] += 1e-6F;
    EXPECT_THAT([&] { require_same_weights(*group, *rank.replica.network, 1); },
                fails_with("\"shared.bias\" on rank 2"));
  });
}

}  // namespace
}  // namespace ringlet
