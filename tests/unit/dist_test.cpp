// The ring, the buckets, the sharded optimizer and the diagnosis on a failed job, with threads for ranks.
#include <latch>
#include <map>

#include "dist/host_links.h"
#include "dist/job/diagnosis.h"
#include "dist/rank_sum.h"
#include "dist/ring.h"
#include "dist/sharded_optimizer.h"
#include "dist/staged.h"
#include "kernels/backend.h"
#include "tests/unit/support.h"
#include "tests/unit/thread_group.h"

namespace ringlet {
namespace {

using Ranks = const std::shared_ptr<Group>&;

// Element i on rank r is i + 1000 r, so that sums are exact and a misplaced slice shows.
void check_collectives(Collectives& collectives, const Context& cx, int64_t slice = 88) {
  const int ranks = collectives.size();
  std::vector<float> mine(ranks * slice);
  std::vector<float> sums(ranks * slice);
  for (int i = 0; i < ranks * slice; ++i) {
    mine[i] = static_cast<float>(i + 1000 * collectives.rank());
    sums[i] = static_cast<float>(i * ranks + 500 * ranks * (ranks - 1));
  }
  const Tensor buffer = cx.empty({ranks * slice});
  buffer.upload(mine);

  collectives.reduce_scatter(buffer.view());
  const int64_t first = collectives.place_of(collectives.rank()) * slice;
  EXPECT_EQ(buffer.detached_part(first, {slice}).download(),
            std::vector(sums.begin() + first, sums.begin() + first + slice));
  collectives.all_gather(buffer.view());
  EXPECT_EQ(buffer.download(), sums);
}

TEST(Ring, LeavesEachRankItsOwnSliceOfTheSumAndThenAllOfIt) {
  for (int ranks = 1; ranks <= 9; ++ranks) {
    run_thread_group(ranks, [](Ranks group) {
      const Context cx(make_cpu_backend(1));
      Ring ring(group, cx.pool());
      check_collectives(ring, cx);
      Staged staged(std::make_unique<Ring>(group, cx.pool()), cx.pool());
      check_collectives(staged, cx);
    });
  }
}

TEST(TwoLevelRing, GivesExactSumsOnEvenUnevenAndInterleavedHosts) {
  for (const std::vector<int>& hosts : std::vector<std::vector<int>>{{0},
                                                                     {0, 0, 0},
                                                                     {0, 1, 2},
                                                                     {0, 0, 2, 2},
                                                                     {0, 0, 0, 3, 3, 3},
                                                                     {0, 1, 2, 0, 1, 2},
                                                                     {0, 0, 0, 0, 4, 4},
                                                                     {0, 1, 0, 1, 0}}) {
    run_thread_group(static_cast<int>(hosts.size()), [&](Ranks group) {
      const Context cx(make_cpu_backend(1));
      auto ring = std::make_unique<TwoLevelRing>(group->rank(), hosts, HostLinks::within(group), cx.pool());
      check_collectives(*ring, cx);
      Staged staged(std::move(ring), cx.pool());
      check_collectives(staged, cx);
    });
  }
}

TEST(TwoLevelRing, KeepsRowsWithinHostsAndSendsAColumnFromEveryRank) {
  const auto rings_of = [](int rank, const std::vector<int>& hosts) {
    std::vector<std::vector<int>> rings;
    run_thread_group(1, [&](Ranks group) {
      const auto connect = [&](const std::vector<int>& members) {
        return HostLinks::within(group)(rings.emplace_back(members));
      };
      const TwoLevelRing ring(rank, hosts, connect, Context(make_reference_backend()).pool());
    });
    return rings;
  };
  using Rings = std::vector<std::vector<int>>;
  EXPECT_EQ(rings_of(3, {0, 1, 0, 1, 0, 1}), (Rings{{1, 3, 5}, {2, 3}}));
  EXPECT_EQ(rings_of(1, {0, 1, 0, 1, 0}), (Rings{{1}, {0, 2, 4, 1, 3}}));
}

TEST(Ring, PassesALongSliceOnInUnevenChunks) {
  run_thread_group(3, [](Ranks group) {
    const Context cx(make_cpu_backend(1));
    Ring ring(group, cx.pool());
    check_collectives(ring, cx, 600'000);
  });
}

TEST(Group, AnErrorOnOneRankIsThrownOnAll) {
  run_thread_group(4, [](Ranks group) {
    const auto work = [&] {
      if (group->rank() >= 2) throw bad_input("no file on {}", group->rank());
    };
    EXPECT_THAT([&] { group->together(work); }, fails_with("rank 2: no file on 2"));
  });
}

TEST(Group, AnExchangeLeavesOutItsEmptyHalf) {
  run_thread_group(3, [](Ranks group) {
    float value = static_cast<float>(group->rank());
    const View view{&value, DType::f32, 1, 1, 1};
    if (group->rank() == 2) group->exchange(view, 0, {}, 0);
    if (group->rank() == 0) group->exchange({}, 0, view, 2);
    EXPECT_THAT(group->gather(value), testing::ElementsAre(2, 1, 2));
  });
}

// A message on the main channel is sent first, and received last.
TEST(RankSum, AddsAnyNumberOfValuesBesideOtherMessages) {
  run_thread_group(3, [](Ranks group) {
    Context cx(make_cpu_backend(1));
    cx.rank_sum = make_rank_sum(group, Link::host, cx.pool());
    const auto rank = static_cast<float>(group->rank());
    const Tensor values = cx.empty({2});
    values.upload<float>({rank, 10});
    float letter = rank;
    const View envelope{&letter, DType::f32, 1, 1, 1};
    group->exchange(envelope, (group->rank() + 1) % 3, {}, 0);
    cx.for_inference().sum_over_ranks(values.view());
    group->exchange({}, 0, envelope, (group->rank() + 2) % 3);
    EXPECT_THAT(values.download(), testing::ElementsAre(3, 30));
    EXPECT_EQ(letter, (group->rank() + 2) % 3);
    EXPECT_THAT([&] { cx.sum_over_ranks(labels_of(cx, {1}).view()); }, fails_with("f32"));
  });
}

TEST(CommunicationThread, ThrowsAnErrandsErrorWhereItIsWaitedForAndDropsTheRest) {
  std::vector<int> done;
  {
    CommunicationThread thread(true);
    thread.send([&] { done.push_back(1); });
    thread.send([] { throw failure("no link"); });
    const CommunicationThread::Ticket last = thread.send([&] { done.push_back(3); });
    EXPECT_THAT([&] { thread.wait_for(last); }, testing::ThrowsMessage<Error>(testing::StrEq("no link")));
  }
  EXPECT_THAT(done, testing::ElementsAre(1));
}

using State = RankStatus::State;

std::string diagnosis_of(const std::vector<RankStatus>& ranks) {
  return diagnose(ranks, std::vector<std::string>(ranks.size(), "a"), 5).what();
}

const RankStatus kTimedOut{.state = State::timed_out, .waiting = true, .activities = 7, .text = "step 7"};

TEST(Diagnosis, BlamesTheRanksThatDoNotAnswer) {
  EXPECT_THAT(diagnosis_of({kTimedOut, {}, kTimedOut}),
              testing::StartsWith("step 7: timed out after 5 s waiting for rank 1 on a, which is not answering"));
  EXPECT_THAT(diagnosis_of({kTimedOut, {}, {}, {}, {}, {}, {}}), testing::HasSubstr("rank 4 on a, and 2 more, which"));
}

TEST(Diagnosis, BlamesTheRankThatWaitsForNobody) {
  EXPECT_THAT(diagnosis_of({kTimedOut, kTimedOut, {.state = State::running, .activities = 7, .text = "step 7"}}),
              testing::EndsWith("waiting for rank 2 on a, which is still busy with step 7"));
}

TEST(Diagnosis, BlamesTheRankFurthestBehindWhereNoneKnowsThatItWaits) {
  const RankStatus ahead{.state = State::timed_out, .activities = 9, .text = "step 9"};
  const RankStatus behind{.state = State::timed_out, .activities = 7, .text = "step 7"};
  EXPECT_THAT(diagnosis_of({ahead, behind, ahead}), testing::EndsWith("rank 1 on a, which is still busy with step 7"));
  EXPECT_THAT(diagnosis_of({ahead, ahead}), testing::HasSubstr("the other ranks, which all answer"));
}

TEST(Diagnosis, PutsARanksOwnErrorBeforeWhatFollowedFromIt) {
  const RankStatus failed{.state = State::failed, .cause = Error::Cause::bad_input, .text = "no file"};
  const RankStatus cut_off{.state = State::cut_off, .text = "step 7: NCCL: remote error"};
  EXPECT_EQ(diagnosis_of({kTimedOut, cut_off, failed, failed}), "rank 2: no file");
  EXPECT_EQ(diagnosis_of({failed, failed}), "no file");
  EXPECT_EQ(diagnose({kTimedOut, failed}, {"a", "b"}, 5).cause(), Error::Cause::bad_input);
  EXPECT_THAT(diagnosis_of({cut_off, {}}),
              testing::StartsWith("rank 0: step 7: NCCL: remote error, waiting for rank 1"));
}

TEST(Buckets, AreFreedFrontToBackOnceEveryGradientInThemIsReady) {
  Context cx(make_cpu_backend(1));
  OddNet net;
  Parameters parameters(cx, net, {.shards = 2});
  Buckets buckets(parameters, 2, 512);
  const int64_t first_two = parameters.placed()[1].range.end;

  EXPECT_THAT(buckets.mark_ready(1), testing::IsEmpty());
  const std::vector<Span> freed = buckets.mark_ready(0);
  ASSERT_EQ(freed.size(), first_two / 128);
  EXPECT_EQ(freed.front().begin, 0);
  EXPECT_THAT([&] { Buckets(parameters, 13, 512); }, fails_with(".shards = 13"));
}

TEST(Buckets, AreFreedAsOneRangeForALoneRank) {
  Context cx(make_cpu_backend(1));
  OddNet net;
  Parameters parameters(cx, net, {});
  Buckets buckets(parameters, 1, 256);

  buckets.mark_ready(1);
  const std::vector<Span> freed = buckets.mark_ready(0);
  ASSERT_EQ(freed.size(), 1);
  EXPECT_EQ(freed.front().begin, 0);
  EXPECT_EQ(freed.front().end, parameters.placed()[1].range.end);
  EXPECT_GT(freed.front().end, buckets.ranges().front().end);
}

struct Trained {
  std::vector<float> weights;
  int64_t state_bytes = 0;
};

enum class Transfers { in_line, on_a_thread };

// Four steps on a global batch of 6, which leaves some ranks without a sample. Many small buckets cut through weights.
Trained train_on(int ranks, const OptimizerSettings& settings, DType storage = DType::f32,
                 Transfers transfers = Transfers::on_a_thread) {
  constexpr int64_t kBatch = 6;
  constexpr int64_t kPixels = 6 * 6 * 2;
  Trained result;
  run_thread_group(ranks, [&](Ranks group) {
    Context cx(storage == DType::f32 ? make_cpu_backend(1) : make_reference_backend(storage));
    OddNet net;
    Parameters parameters(cx, net, {.seed = 3, .shards = ranks});
    const auto side = std::make_shared<Pool>(cx.backend().fork());
    Ring ring(group, transfers == Transfers::in_line ? cx.pool() : *side);
    ShardedOptimizer optimizer(cx, parameters, ring, settings, 700);

    const int64_t first = kBatch * group->rank() / ranks;
    const int64_t count = kBatch * (group->rank() + 1) / ranks - first;
    const int64_t rows = std::max<int64_t>(count, 1);
    for (int step = 1; step <= 4; ++step) {
      cx.begin_step({.seed = 5, .step = step, .first_sample = first, .samples = kBatch, .learning_rate = 0.01F});
      std::vector<int32_t> labels(rows, kNoLabel);
      for (int i = 0; i < count; ++i) labels[i] = static_cast<int32_t>(first + i + step) % 7;
      const Tensor images = random_tensor(cx, {kBatch, 6, 6, 2}, step).detached_part(first * kPixels, {rows, 6, 6, 2});
      if (transfers == Transfers::on_a_thread) optimizer.start_gather();
      cx.backward(cross_entropy(cx, net(cx, images), labels_of(cx, labels)));
      transfers == Transfers::on_a_thread ? optimizer.update() : optimizer.step();
    }
    optimizer.gather();

    if (storage == DType::bf16) {
      EXPECT_THAT([&] { assign(net.conv.weight, nullptr); }, fails_with("load before making the optimizer"));
    }
    std::vector<float> exact;
    for (const auto& [range, owner, values] : optimizer.shards(0)) {
      const std::string bytes =
          group->gather_messages({values.row<char>(), static_cast<size_t>(values.bytes())})[owner];
      exact.resize(range.end);
      std::memcpy(&exact[range.begin], bytes.data(), bytes.size());
    }
    std::vector<float> working(exact.size());
    make_reference_backend()->elementwise().convert(
        parameters.weights(), {working.data(), DType::f32, 1, std::ssize(working), std::ssize(working)});
    EXPECT_EQ(working, storage == DType::f32 ? exact : from_bf16(to_bf16(exact))) << "the ranks have drifted apart";
    exact.resize(parameters.placed().back().range.end);
    if (group->is_root()) result = {exact, optimizer.state_bytes()};
  });
  return result;
}

TEST(ShardedOptimizer, ReachesTheSameWeightsOnAnyNumberOfRanks) {
  for (const OptimizerSettings& settings :
       {OptimizerSettings{.rule = Rule::sgd, .momentum = 0.9F, .weight_decay = 0.1F},
        {.rule = Rule::sgd, .clip_norm = 0.1F},
        {.rule = Rule::adam},
        {.rule = Rule::adamw, .weight_decay = 0.1F, .clip_norm = 0.1F}}) {
    const Trained alone = train_on(1, settings);
    for (const int ranks : {2, 3, 8}) {
      EXPECT_THAT(train_on(ranks, settings).weights, testing::Pointwise(testing::FloatNear(2e-6), alone.weights))
          << ranks << " ranks";
    }
  }
}

TEST(ShardedOptimizer, GivesTheSameBitsWithTransfersOnAThread) {
  for (const OptimizerSettings& settings : {OptimizerSettings{}, {.clip_norm = 0.1F}}) {
    EXPECT_EQ(train_on(3, settings).weights, train_on(3, settings, DType::f32, Transfers::in_line).weights);
  }
}

// Backward completes all of its buckets, since none of its weights is unused.
struct DenseNet : Module {
  Linear logits{this, "logits", {.in = {6, 6, 2}, .out = 7}};

  Tensor forward(Context& cx, Tensor x) override { return logits(cx, x); }
};

// This would hang if rank 0's backward waited for its buckets, or if they moved only when it asked for them.
TEST(ShardedOptimizer, MovesBucketsWhileTheTrainingThreadIsElsewhere) {
  std::latch backward_done(1);
  std::latch other_updated(1);
  run_thread_group(2, [&](Ranks group) {
    Context cx(make_cpu_backend(1));
    DenseNet net;
    Parameters parameters(cx, net, {.shards = 2});
    Ring ring(group, *std::make_shared<Pool>(cx.backend().fork()));
    ShardedOptimizer optimizer(cx, parameters, ring, {}, 700);
    cx.begin_step({.step = 1, .samples = 2, .learning_rate = 0.01F});

    const float before = net.logits.bias.value.download()[0];
    if (!group->is_root()) backward_done.wait();
    cx.backward(cross_entropy(cx, net(cx, random_tensor(cx, {1, 6, 6, 2}, 1)), labels_of(cx, {0})));
    if (group->is_root()) {
      backward_done.count_down();
      other_updated.wait();
    }
    optimizer.update();
    if (!group->is_root()) other_updated.count_down();
    optimizer.gather();
    EXPECT_GT(net.logits.bias.value.download()[0], before);
  });
}

// With no gradient, a step of SGD multiplies a weight by 1 - rate * decay. Buckets and slices cut through the ranges.
TEST(ShardedOptimizer, GivesEachParameterItsOwnDecayAndRateScale) {
  for (const int ranks : {1, 3}) {
    run_thread_group(ranks, [&](Ranks group) {
      Context cx(make_cpu_backend(1));
      OddNet net;
      net.shared.weight.spec.rate_scale = 0.25F;
      net.logits.weight.spec.weight_decay = 0;
      net.conv.bias.spec.weight_decay = 1.5F;
      Parameters parameters(cx, net, {.shards = ranks});
      const std::map<const Parameter*, float> factors{
          {&net.shared.weight, 0.875F}, {&net.logits.weight, 1}, {&net.conv.bias, 0.25F}, {&net.offset, 1}};
      std::vector<std::vector<float>> expected;
      for (const Parameter* parameter : net.parameters()) {
        for (float& value : expected.emplace_back(parameter->value.download()))
          value *= factors.contains(parameter) ? factors.at(parameter) : 0.5F;
      }

      Ring ring(group, cx.pool());
      ShardedOptimizer optimizer(cx, parameters, ring, {.rule = Rule::sgd, .weight_decay = 1}, 700);
      cx.begin_step({.samples = 1, .learning_rate = 0.5F});
      optimizer.step();
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_THAT(net.parameters()[i]->value.download(), testing::Pointwise(testing::FloatNear(1e-7), expected[i]));
    });
  }
}

// These updates are far smaller than a bf16 step, so only f32 master weights can keep them.
TEST(ShardedOptimizer, KeepsShardedF32MasterWeightsUnderBf16) {
  const OptimizerSettings settings{.rule = Rule::sgd, .clip_norm = 0.01F};
  const Trained in_f32 = train_on(1, settings);
  const Trained alone = train_on(1, settings, DType::bf16);
  const Trained shared = train_on(4, settings, DType::bf16);
  EXPECT_THAT(alone.weights, testing::Pointwise(testing::FloatNear(5e-6), in_f32.weights));
  EXPECT_THAT(shared.weights, testing::Pointwise(testing::FloatNear(1e-6), alone.weights));
  EXPECT_GE(alone.state_bytes, 4 * std::ssize(alone.weights));
  EXPECT_EQ(shared.state_bytes * 4, alone.state_bytes);
}

TEST(ShardedOptimizer, DividesItsStateAmongTheRanks) {
  EXPECT_EQ(train_on(4, {.rule = Rule::adam}).state_bytes * 4, train_on(1, {.rule = Rule::adam}).state_bytes);
  EXPECT_EQ(train_on(2, {.rule = Rule::sgd}).state_bytes, 0);
}

}  // namespace
}  // namespace ringlet
