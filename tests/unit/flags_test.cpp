// The table of flags, as the ranks and a resumed run use it.
#include <gmock/gmock.h>

#include "tests/unit/thread_group.h"
#include "train/plan/settings.h"

namespace ringlet {
namespace {

TEST(Flags, OfEveryTypeReachTheOtherRanks) {
  const Flags sent{.data = "not UTF-8: \xFF",
                   .background = Background::none,
                   .random_crop = 0.1,
                   .ignore = {"a", ""},
                   .decimal = DecimalMark::comma,
                   .hidden = {3, 4},
                   .epochs = 7,
                   .seed = INT64_MAX,
                   .no_shuffle = true,
                   .optimizer = Rule::sgd,
                   .lr = 0.0,
                   .threads = 2,
                   .precision = Precision::tf32,
                   .kernels = Tier::vendor};
  run_thread_group(2, [&](const std::shared_ptr<Group>& group) {
    const Flags received = broadcast_flags(*group, group->is_root() ? sent : Flags()).value_or(Flags());
    for (const FlagSection& section : kFlagTable) {
      for (const Flag& flag : section.flags)
        EXPECT_TRUE(std::visit([&](auto member) { return received.*member == sent.*member; }, flag.member))
            << flag.name();
    }
    EXPECT_FALSE(broadcast_flags(*group, group->is_root() ? std::nullopt : std::optional(sent)));
  });
}

TEST(Flags, SayWhatAChangedSettingMeans) {
  std::vector<Effect> effects;
  for (const SettingChange& change : changes_between(
           R"({"data":0, "seed":0, "shuffle":0, "max_steps":0, "kernels":0, "dropout_rates":0, "frozen":0})",
           R"({"data":1, "seed":1, "shuffle":1, "max_steps":1, "kernels":1, "dropout_rates":1, "frozen":1})"))
    effects.push_back(change.effect);
  using enum Effect;
  EXPECT_THAT(effects, testing::ElementsAre(fixed, recipe, length, routine, recipe, fixed));
}

}  // namespace
}  // namespace ringlet
