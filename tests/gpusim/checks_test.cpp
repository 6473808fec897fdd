// Every check finds its planted bug, for the right reason and at the right place, and accepts the mended twin.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/gpusim/run.h"

namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr int kFailedCheck = 70;
constexpr const char* kHopperBugs = "planted_hopper_bugs";

struct Planted {
  std::string name;
  std::string message;  // A regular expression.
  std::string culprit = "block (";
  std::string source = "planted_bugs";

  Outcome run(const std::string& variant) const {
    return gpusim((source == kHopperBugs ? "--arch sm_90a -- " : "-- ") + program(source) + " " + name + " " + variant);
  }

  // A regular expression for the lines that are marked with the case's name. Empty if there are none.
  std::string marked_lines() const {
    std::ifstream file(SOURCE_FOLDER "/" + source + ".cu");
    std::string numbers;
    int number = 0;
    for (std::string line; ++number, std::getline(file, line);) {
      const size_t comment = line.find("  // ");
      if (comment == std::string::npos || (line + " ").find(" " + name + " ", comment) == std::string::npos) continue;
      numbers += (numbers.empty() ? "" : "|") + std::to_string(number);
    }
    return numbers.empty() ? "" : source + "\\.cu:(" + numbers + ")[^0-9]";
  }

  friend void PrintTo(const Planted& planted, std::ostream* out) { *out << planted.name; }
};

Planted on_hopper(const std::string& name, const std::string& message) {
  return {name, message, "block (", kHopperBugs};
}

Planted global_race(const std::string& name, const std::string& message, const std::string& culprit) {
  return {name, "global-memory race: " + message, "by " + culprit, "planted_global_races"};
}

std::vector<Planted> planted_bugs() {
  const std::string too_soon = "asynchronous data used before its wait: ";
  return {
      {"read_past_end", "out of bounds: a read .* 0 bytes past the end of an allocation of 512",
       "block (1,0,0), thread (63,0,0)"},
      {"write_before_start", "out of bounds: a write .* 4 bytes before an allocation", "block (0,0,0), thread (0,0,0)"},
      {"overrun_shared", "out of bounds: a write .* at byte 256 of a variable of 256",
       "block (0,0,0), thread (63,0,0)"},
      {"overrun_local", "out of bounds: a read .* of local memory"},
      {"use_after_free", "out of bounds: .* that was freed"},
      {"misaligned", "misaligned address: a read .* needs a multiple of 16"},
      {"uninitialised_global", "uninitialised read: 4 bytes"},
      {"uninitialised_shared", "uninitialised read: a read of shared", "block (1,0,0), thread ("},
      {"missing_syncthreads", "shared-memory race: a write .* since thread \\(63,0,0\\) read it", "thread (0,0,0)"},
      {"write_after_read", "shared-memory race: a write .* since thread \\(32,0,0\\) read it", "thread (63,0,0)"},
      {"write_after_write", "shared-memory race: a write .* since thread \\(32,0,0\\) wrote it", "thread (33,0,0)"},
      {"race_within_warp", "shared-memory race: a read .* since thread \\(33,0,0\\) wrote it", "thread (32,0,0)"},
      {"race_on_bytes", "shared-memory race: a write .* since thread \\(0,0,0\\) wrote it", "thread (1,0,0)"},
      {"divergent_barrier", "barrier deadlock: .* in shfl", "thread (1,0,0) and 15 more of its warp wait in bar.sync"},
      {"miscounted_barrier", "barrier deadlock", "thread (32,0,0) and 31 more of its warp wait in bar.sync"},
      {"weak_copy_wait", too_soon + "a read .* a cp.async at .* may still be writing"},
      {"barrier_before_copy_wait", too_soon + "a read .* a cp.async at .* may still be writing"},
      {"failed_assert", "assertion failed: .*element\\(\\) != 70", "block (1,0,0), thread (6,0,0)"},
      {"unknown_instruction", "not supported: pmevent", "in kernel"},
      {"removed_stream_wait", "race between streams: .* written by kernel .*plain_copy", "read by a copy of 512 bytes"},
      {"removed_graph_edge", "race between streams: .* written by kernel .*plain_copy", "read by a copy of 512 bytes"},
      on_hopper("skipped_mbarrier_wait", too_soon + ".*TMA load"),
      on_hopper("too_many_bytes_expected", "barrier deadlock: .* wait in mbarrier.try_wait"),
      on_hopper("unpublished_mbarrier", "shared-memory race: the mbarrier .* since its mbarrier.init"),
      on_hopper("stage_reused_too_soon", "shared-memory race: a TMA load's write .* read it"),
      on_hopper("unfenced_tma_store", "missing proxy fence: a TMA store's read"),
      on_hopper("source_reused_too_soon", too_soon + "a write .* a TMA store may still be reading"),
      on_hopper("exit_during_tma_store", too_soon + "the block ends"),
      on_hopper("unfenced_wgmma", "missing proxy fence: a wgmma's read"),
      on_hopper("sums_read_too_soon", too_soon + "add.f32 uses a register of a wgmma in flight"),
      on_hopper("operand_reused_too_soon", too_soon + "a write .* a wgmma may still be reading"),
      on_hopper("missing_cluster_barrier", "shared-memory race"),
      on_hopper("exited_neighbour", "out of bounds: the shared memory of block .* which has ended"),
      on_hopper("read_before_grid_wait", "early start without a wait: a read"),
      {"write_without_grid_wait", "early start without a wait: a write", "block (0,0,0), thread (5,0,0)", kHopperBugs},
      global_race("lost_update", "a write at byte 0 .* no barrier since .* read it", "block (0,0,0), thread (0,0,0)"),
      global_race("lost_update_between_blocks", "a read .* no fence and atomic since block \\(0,0,0\\)",
                  "block (1,0,0)"),
      global_race("zeroed_in_the_same_launch", ".* thread \\(0,0,0\\) wrote it at .*races.cu", "block (1,0,0)"),
      global_race("rotated_in_place", "a read .* no barrier since .* thread \\(0,0,0\\) wrote it",
                  "block (0,0,0), thread (32,"),
      global_race("shared_byte", "a write at byte 0 .* wrote it", "block (0,0,0), thread (1,0,0)"),
      global_race("last_writer_wins", "a write .* wrote it", "block (0,0,0), thread (1,0,0)"),
      global_race("unfinished_sum", "a read .* no fence and atomic since block \\(0,0,0\\)", "block (2,0,0)"),
      global_race("swap_without_compare", "a write .* read it", "block (0,0,0)"),
      global_race("missing_threadfence", "a read .* no fence and atomic since block \\(0,0,0\\)", "block (2,0,0)"),
      global_race("relaxed_chain", "a read .* no fence and atomic since block \\(0,0,0\\)", "block (2,0,0)"),
  };
}

using Check = testing::TestWithParam<Planted>;

TEST_P(Check, FindsTheBugAndAcceptsItsMendedTwin) {
  const Planted& planted = GetParam();
  const Outcome broken = planted.run("");
  EXPECT_EQ(broken.status, kFailedCheck);
  EXPECT_THAT(broken.output, ContainsRegex(planted.message));
  EXPECT_THAT(broken.output, HasSubstr(planted.culprit));
  EXPECT_THAT(broken.output, HasSubstr("kernel (anonymous namespace)::"));
  if (!planted.name.starts_with("removed_")) {  // A race between streams has two kernels, but no line.
    ASSERT_NE(planted.marked_lines(), "");
    EXPECT_THAT(broken.output, ContainsRegex(planted.marked_lines()));
  }
  const Outcome mended = planted.run("mended");
  EXPECT_EQ(mended.status, 0);
  EXPECT_EQ(mended.output, "");
}

INSTANTIATE_TEST_SUITE_P(Planted, Check, testing::ValuesIn(planted_bugs()));

TEST(GlobalRace, CanBeAllowed) {
  EXPECT_EQ(gpusim("--allow-global-races -- " + program("planted_global_races") + " last_writer_wins").status, 0);
}

TEST(DeviceMemory, CrashesAHostThatTouchesIt) {
  const Planted planted{"host_touches_device"};
  const Outcome broken = planted.run("");
  EXPECT_EQ(broken.status, 128 + SIGSEGV);
  EXPECT_THAT(broken.output, HasSubstr("the host touched device memory"));
  EXPECT_EQ(planted.run("mended").status, 0);
}

}  // namespace
