#include "dist/job/placement.h"

#include "tests/unit/support.h"

namespace ringlet {
namespace {

std::vector<Resources> ranks_with(int count, const std::vector<std::string>& gpus,
                                  const std::vector<int>& cpus = {0, 1}) {
  return std::vector(
      count,
      Resources{.host = "a", .cpus = cpus, .gpus = gpus, .why_no_gpu = "no driver", .buses = gpus, .nccl = 22809});
}

TEST(Placement, RanksDivideTheCpusThatTheyShare) {
  const auto threads = [](const std::vector<Resources>& ranks) {
    return place(ranks, 0, DeviceChoice::cpu, 0).threads;
  };
  EXPECT_EQ(threads(ranks_with(3, {}, {0, 1, 2, 3, 4, 5})), 2);
  EXPECT_EQ(threads(ranks_with(8, {})), 1);
  EXPECT_EQ(threads({{.host = "a", .cpus = {0, 1, 2}}, {.host = "a", .cpus = {3, 4, 5}}}), 3);
  EXPECT_EQ(threads({{.host = "a", .cpus = {0, 1, 2}}, {.host = "b", .cpus = {0, 1, 2}}}), 3);
  EXPECT_EQ(place(ranks_with(8, {}), 0, DeviceChoice::cpu, 5).threads, 5);
}

TEST(Placement, RanksWithAGpuEachUseNccl) {
  const Placement placement = place(ranks_with(3, {"x", "y", "z"}), 2, DeviceChoice::automatic, 0);
  EXPECT_EQ(placement.link, Link::nccl);
  EXPECT_EQ(placement.gpu, 2);
}

TEST(Placement, GpusAreToldApartByUuidAndNotByIndex) {
  std::vector<Resources> ranks = ranks_with(2, {"x"});
  EXPECT_EQ(place(ranks, 1, DeviceChoice::cuda, 0).link, Link::staged);
  ranks[1].gpus = ranks[1].buses = {"y"};
  EXPECT_EQ(place(ranks, 1, DeviceChoice::cuda, 0).link, Link::nccl);
}

TEST(Placement, MoreRanksThanGpusShareThemEvenlyThroughTheHost) {
  for (int rank = 0; rank < 8; ++rank) {
    const Placement placement = place(ranks_with(8, {"x", "y", "z"}), rank, DeviceChoice::cuda, 0);
    EXPECT_EQ(placement.link, Link::staged);
    EXPECT_EQ(placement.gpu, rank % 3);
    EXPECT_EQ(placement.gpu_count, 3);
  }
}

TEST(Placement, RanksThatPoseAsSeparateHostsUseNcclOnOneGpu) {
  std::vector<Resources> ranks = ranks_with(2, {"x"});
  ranks[1].nccl_host_id = "other";
  EXPECT_EQ(place(ranks, 0, DeviceChoice::cuda, 0).link, Link::nccl);
}

TEST(Placement, MigSlicesOfOneCardAreStagedUnlessNcclTakesThem) {
  std::vector<Resources> ranks = ranks_with(2, {"x", "y"});
  for (Resources& rank : ranks) rank.buses = {"card", "card"};
  EXPECT_THAT(place(ranks, 0, DeviceChoice::cuda, 0).why_staged, testing::HasSubstr("MIG"));
  for (Resources& rank : ranks) rank.nccl = 23007;
  EXPECT_EQ(place(ranks, 0, DeviceChoice::cuda, 0).link, Link::nccl);
}

TEST(Placement, WithoutNcclOneGpuIsItsRanksOwnAndSeveralAreStaged) {
  std::vector<Resources> ranks = ranks_with(2, {"x", "y"});
  for (Resources& rank : ranks) rank.nccl = 0;
  EXPECT_EQ(place(ranks, 0, DeviceChoice::cuda, 0).link, Link::staged);
  EXPECT_TRUE(place({ranks[0]}, 0, DeviceChoice::cuda, 0).has_own_gpu());
}

TEST(Placement, RanksKnowWhoSharesTheirHost) {
  EXPECT_THAT(place({{.host = "a"}, {.host = "b"}, {.host = "a"}, {.host = "b"}}, 0, DeviceChoice::cpu, 1).hosts,
              testing::ElementsAre(0, 1, 0, 1));
}

TEST(Placement, OneRankWithoutAGpuKeepsAllOnTheCpu) {
  std::vector<Resources> ranks = ranks_with(2, {"x", "y"});
  ranks[1].gpus.clear();
  EXPECT_EQ(place(ranks, 0, DeviceChoice::automatic, 0).link, Link::host);
  EXPECT_THAT([&] { place(ranks, 0, DeviceChoice::cuda, 0); }, fails_with("no GPU for rank 1 on a: no driver"));
}

}  // namespace
}  // namespace ringlet
