#include <thread>

#include "engine/parameters.h"
#include "engine/profile.h"
#include "tests/unit/support.h"

namespace ringlet {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

struct Profiling : testing::Test {
  Context cx{make_cpu_backend(1)};
  Profile profile{cx.backend()};
  OddNet net;
  Parameters parameters{cx, net, {}};

  void run_steps(int count) {
    cx.profile = &profile;
    for (int step = 1; step <= count; ++step) {
      profile.begin_step();
      cx.begin_step({.step = step, .samples = 2});
      cx.backward(cross_entropy(cx, net(cx, random_tensor(cx, {2, 6, 6, 2}, 1)), labels_of(cx, {1, 6})));
      profile.end_step();
    }
  }

  Profile::Line line(const std::string& name, const std::string& pass = "") const {
    for (const Profile::Line& line : profile.lines()) {
      if (line.name == name && line.pass == pass) return line;
    }
    throw Error("no line for " + name);
  }
};

TEST_F(Profiling, CountsTheDirectFormulasOperationsForEachGradientThatIsWanted) {
  run_steps(1);
  constexpr double kConv = 2.0 * (2 * 6 * 6) * 5 * (3 * 3 * 2);
  EXPECT_EQ(line("conv2d conv", "forward").work.flops, kConv);
  EXPECT_EQ(line("conv2d conv", "backward").work.flops, kConv);  // The images want none.

  constexpr double kDense = 2.0 * 2 * 7 * (3 * 3 * 5);
  EXPECT_EQ(line("linear logits", "forward").work.flops, kDense);
  EXPECT_EQ(line("linear logits", "backward").work.flops, 2 * kDense);

  EXPECT_EQ(line("relu", "forward").work.flops, 0);
  EXPECT_EQ(line("relu", "forward").work.bytes, 2 * (2 * 3 * 3) * pitch_of(5) * 4);
}

TEST_F(Profiling, LeavesOutTheWarmUpSteps) {
  run_steps(5);
  EXPECT_EQ(line("linear logits", "forward").work.flops, 2 * (2.0 * 2 * 7 * 45));
  const std::string report = profile.report(1);
  EXPECT_THAT(report, HasSubstr("the mean of 2 steps; the multiply-add peak is"));
  EXPECT_THAT(report, ContainsRegex("conv2d conv +backward +[0-9.]+ +[0-9.]+% +[0-9.]+ +[0-9]+% +[0-9.]+\n"));
  EXPECT_THAT(report, ContainsRegex("step +[0-9.]+ +100.0%"));
}

TEST_F(Profiling, GivesEachMomentToTheInnermostScopeOnly) {
  const auto start = std::chrono::steady_clock::now();
  profile.begin_step();
  {
    const Profile::Scope outer(&profile, Profile::kOptimizer);
    const Profile::Scope inner(&profile, Profile::kCommunication);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  profile.end_step();
  const std::chrono::duration<double> whole = std::chrono::steady_clock::now() - start;

  EXPECT_GE(line(Profile::kCommunication).seconds, 0.02);
  EXPECT_LE(line(Profile::kCommunication).seconds + line(Profile::kOptimizer).seconds, whole.count());
}

TEST_F(Profiling, IgnoresWhatHappensBetweenSteps) {
  cx.profile = &profile;
  relu(cx, random_tensor(cx, {2, 3}, 1));
  EXPECT_TRUE(profile.lines().empty());
  EXPECT_THAT(profile.report(1), HasSubstr("no step"));
}

}  // namespace
}  // namespace ringlet
