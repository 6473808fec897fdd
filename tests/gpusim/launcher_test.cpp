// The gpusim command: its usage, its report, and a student's own program under it.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/gpusim/run.h"

namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Launcher : public testing::Test {
 protected:
  Launcher() { fs::create_directories(folder_); }
  ~Launcher() override { fs::remove_all(folder_); }

  // The report's kernels, by name.
  std::map<std::string, nlohmann::json> report_of(const std::string& command, const std::string& flags = "") const {
    const Outcome outcome = gpusim(flags + " --report-json " + in_quotes(folder_ / "report.json") + " -- " + command);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    const nlohmann::json report = nlohmann::json::parse(std::ifstream(folder_ / "report.json"));
    std::map<std::string, nlohmann::json> kernels;
    for (const nlohmann::json& kernel : report.at("kernels")) kernels[kernel.at("name")] = kernel;
    return kernels;
  }

  const fs::path folder_ = fs::temp_directory_path() / ("gpusim-test-" + std::to_string(getpid()));
  const std::string transpose_ = program("transpose");
};

constexpr const char* kTile = "void through_tile<32>(float const*, float*)";
constexpr const char* kPadded = "void through_tile<33>(float const*, float*)";
constexpr const char* kColumns = "by_columns(float const*, float*)";

nlohmann::json line_of(const nlohmann::json& kernel, const std::string& ending) {
  for (const nlohmann::json& line : kernel.at("lines")) {
    if (line.at("source").get<std::string>().ends_with(ending)) return line;
  }
  return {};
}

TEST_F(Launcher, HelpShowsAnExample) {
  const Outcome outcome = gpusim("--help");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, HasSubstr("gpusim --gpus 3 -- mpirun"));
}

TEST_F(Launcher, WrongUsageExitsWithTwo) {
  for (const char* arguments :
       {"", "--", "true", "--gpus 0 -- true", "--gpus many -- true", "--arch sm_60 -- true", "--fast -- true"}) {
    EXPECT_EQ(gpusim(arguments).status, 2) << arguments;
  }
}

TEST_F(Launcher, PassesOnArgumentsAndExitStatus) {
  for (const std::string options : {"", "--report"}) {
    const Outcome outcome = gpusim(options + " -- sh -c 'echo \"$0|$1|$2\"; exit 5' --help '[a, b]' --");
    EXPECT_EQ(outcome.status, 5);
    EXPECT_THAT(outcome.output, HasSubstr("--help|[a, b]|--"));
  }
}

TEST_F(Launcher, NamesACommandOrReportFileThatItCannotUse) {
  const Outcome no_command = gpusim("-- ./no-such-program");
  EXPECT_EQ(no_command.status, 127);
  EXPECT_THAT(no_command.output, HasSubstr("cannot run ./no-such-program"));
  const Outcome no_folder = gpusim("--report-json " + in_quotes(folder_ / "absent/report.json") + " -- true");
  EXPECT_EQ(no_folder.status, 1);
  EXPECT_THAT(no_folder.output, HasSubstr("absent/report.json"));
}

TEST_F(Launcher, WorksFromAnotherFolderIfItsLibrariesComeAlong) {
  const std::string command = in_quotes(folder_ / "gpusim") + " -- " + transpose_;
  fs::copy(GPUSIM, folder_);
  EXPECT_THAT(run_shell(command).output, HasSubstr("gpusim-lib is missing"));
  fs::copy(fs::path(GPUSIM).parent_path() / "gpusim-lib", folder_ / "gpusim-lib");
  EXPECT_EQ(run_shell(command).status, 0);
}

TEST_F(Launcher, RunsAStudentsProgram) {
  for (const std::string arch : {"sm_80", "sm_90a"}) {
    const Outcome outcome = gpusim("--arch " + arch + " -- " + program("student"));
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    EXPECT_THAT(outcome.output, HasSubstr("hello from thread 1 of block 1: text  1.50 1099511627776 z 0xff 100%\n"));
    EXPECT_THAT(outcome.output, HasSubstr("a simulated GPU has no times"));
  }
}

TEST_F(Launcher, AnOlderGpuCannotRunNewerCode) {
  const Outcome outcome = gpusim("--arch sm_75 -- " + transpose_);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.output, HasSubstr("cudaErrorNoKernelImageForDevice"));
}

TEST_F(Launcher, ReportSumsAllProcessesAndListsKernelsNeverLaunched) {
  const std::string run = transpose_ + " tile; ";
  auto kernels = report_of("sh -c \"" + run + run + transpose_ + " columns\"");
  EXPECT_EQ(kernels.size(), 4);
  EXPECT_EQ(kernels[kTile]["launches"], 2);
  EXPECT_EQ(kernels[kColumns]["launches"], 1);
  EXPECT_EQ(kernels[kPadded]["launches"], 0);
  EXPECT_EQ(kernels[kTile]["instructions"]["bar.sync"], 2 * 32);
}

TEST_F(Launcher, ReportCountsBankConflictsByLine) {
  nlohmann::json tile = report_of(transpose_ + " tile")[kTile];
  EXPECT_EQ(tile["shared_requests"], 2 * 32);
  EXPECT_EQ(tile["bank_conflicts"], 31 * 32);  // Each warp reads a column, which lies in one bank.
  EXPECT_EQ(line_of(tile, "transpose.cu:13")["bank_conflicts"], 31 * 32);
  EXPECT_EQ(report_of(transpose_ + " padded")[kPadded]["bank_conflicts"], 0);
}

TEST_F(Launcher, ReportCountsOnlyTheBranchesThatSplitAWarp) {
  nlohmann::json kernel = report_of(transpose_ + " triangles")["by_triangles(float const*, float*)"];
  EXPECT_EQ(kernel["divergent_branches"], 31);  // The last row lies on one side of the diagonal.
  EXPECT_EQ(line_of(kernel, "transpose.cu:21")["divergent_branches"], 31);
  EXPECT_EQ(kernel["atomic_updates"], 31 * 32 / 2);
  EXPECT_EQ(report_of(transpose_ + " columns")[kColumns]["divergent_branches"], 0);
}

TEST_F(Launcher, ReportTellsTheOccupancyAndWhatLimitsIt) {
  EXPECT_THAT(gpusim("--report -- " + transpose_).output, HasSubstr("100%, limited by threads (registers unknown)"));
  const nlohmann::json expected{{{"percent", 66}, {"limit", "threads (registers unknown)"}, {"launches", 1}}};
  EXPECT_EQ(report_of(transpose_, "--arch sm_89")[kColumns]["occupancy"], expected);  // 1024 threads of 1536.
}

TEST_F(Launcher, ReportTellsTheShareOfFetchedBytesUsed) {
  EXPECT_THAT(gpusim("--report -- " + transpose_ + " tile").output, HasSubstr("100.0% of 4096 fetched bytes used"));
  EXPECT_THAT(gpusim("--report -- " + transpose_ + " columns").output, HasSubstr("12.5% of 32768 fetched bytes used"));
}

}  // namespace
