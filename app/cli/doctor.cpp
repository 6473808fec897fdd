#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "app/cli/commands.h"
#include "app/doctor/checks.h"
#include "dist/job/mpi_library.h"
#include "engine/errors.h"
#include "train/record/text.h"

namespace ringlet {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDoctorFormatVersion = 1;
constexpr double kRingPatience = 60;  // In seconds.

// Gets the findings as JSON objects, in which form they travel between ranks too.
using FindingSink = std::function<void(const Json&)>;

Tell about(const std::string& topic, const FindingSink& sink) {
  return [=](const Finding& finding) {
    const char* level = std::array{"ok", "note", "problem"}.at(static_cast<size_t>(finding.level));
    Json json{{"level", level}, {"topic", topic}, {"text", finding.text}};
    if (!finding.remedy.empty()) json["remedy"] = finding.remedy;
    if (!finding.figures.empty()) json["figures"] = finding.figures;
    sink(json);
  };
}

void print_finding(const Json& finding) {
  constexpr size_t kTextColumn = 18;
  const std::string lead = fmt::format("{:<9}{}", finding.value("level", ""), finding.value("topic", ""));
  const std::string host = finding.contains("host") ? finding.value("host", "") + ": " : "";
  fmt::print("{}", hanging_paragraph(lead, kTextColumn, host + finding.value("text", "")));
  if (finding.contains("remedy"))
    fmt::print("{}", hanging_paragraph("", kTextColumn, "Remedy: " + finding.value("remedy", "")));
  std::fflush(stdout);
}

bool is_wanted(const Arguments& arguments, const std::string& topic) {
  return arguments.topics.empty() || std::ranges::count(arguments.topics, topic) > 0;
}

void examine_host(const Arguments& arguments, int threads, bool in_job, const FindingSink& sink) {
  const auto check = [&](const std::string& topic, const std::function<void(const Tell&)>& run) {
    const Tell tell = about(topic, sink);
    try {
      if (is_wanted(arguments, topic)) run(tell);
    } catch (const std::exception& error) {
      tell({Level::problem, error.what(), "mend that, and run doctor again"});
    }
  };
  const bool with_gpus = arguments.device != DeviceChoice::cpu;

  check("mpi", check_mpi_library);
  if (!in_job) check("mpi", check_mpirun);
  check("mpi", check_shared_memory);
  check("cpu", check_cpu);
  if (!in_job) check("cpu", check_cpu_share);
  if (with_gpus) check("gpu", [&](const Tell& tell) { check_gpus(arguments.device == DeviceChoice::cuda, tell); });
  check("files", check_files);
  check("kernels", [&](const Tell& tell) { check_cpu_kernels(threads, tell); });
  if (with_gpus) check("kernels", check_gpu_kernels);
}

// The first rank of each host examines it.
void examine_job(const std::shared_ptr<Group>& group, const Arguments& arguments, int launched,
                 const FindingSink& sink) {
  // A GPU that was asked for and is missing is a finding, not a refusal.
  const DeviceChoice device = arguments.device == DeviceChoice::cpu ? DeviceChoice::cpu : DeviceChoice::automatic;
  const Placement placement = place(*group, device, arguments.threads);
  const std::vector<std::string> hosts = group->gather_messages(host_name());
  const std::string& host = hosts[group->rank()];
  const bool one_host = std::ranges::count(hosts, host) == group->size();

  Json mine = Json::array();
  if (std::ranges::find(hosts, host) - hosts.begin() == group->rank()) {
    examine_host(arguments, placement.threads, true, [&](Json finding) {
      if (!one_host) finding["host"] = host;
      mine.push_back(finding);
    });
  }
  for (const std::string& theirs : group->gather_messages(mine.dump(-1, ' ', false, Json::error_handler_t::replace))) {
    for (const Json& finding : Json::parse(theirs)) sink(finding);
  }

  if (!is_wanted(arguments, "ranks")) return;
  if (arguments.device == DeviceChoice::cuda && !placement.on_gpu()) {
    about("ranks", sink)({Level::problem, "--device cuda needs a GPU for every rank, so this ring is the CPU's",
                          "see `ringlet doctor --only gpu` on each host"});
  }
  group->set_timeout(kRingPatience);
  check_placement(*group, placement, launched, about("ranks", sink));
  check_ring(group, placement, about("ranks", sink));
}

}  // namespace

void doctor_command(const Arguments& arguments, const std::vector<Model>& /*models*/) {
  if (arguments.device == DeviceChoice::cpu && arguments.topics == std::vector<std::string>{"gpu"})
    throw bad_input("--only gpu and --device cpu leave nothing to check");

  // By the launcher's count, so that one process speaks even if each takes itself for rank 0.
  const std::optional<Launch> launch = find_launch();
  const bool speaks = !launch || launch->rank == 0;
  Json findings = Json::array();
  const FindingSink sink = [&](const Json& finding) {
    findings.push_back(finding);
    if (speaks && !arguments.json) print_finding(finding);
  };

  if (launch) {
    const auto examine = [&](const std::shared_ptr<Group>& group) {
      examine_job(group, arguments, launch->size, sink);
    };
    if (run_mpi_group("doctor", examine) != 0)
      about("ranks", sink)({Level::problem, "the ranks ended with an error", "see its message, on stderr"});
  } else {
    examine_host(arguments, place_alone(DeviceChoice::cpu, arguments.threads).threads, false, sink);
    if (!arguments.topics.empty() && is_wanted(arguments, "ranks"))
      about("ranks", sink)({Level::note, "this is one process", "start it as `mpirun -np N ringlet doctor`"});
  }
  if (!speaks) return;

  const auto count = [&](const char* level) {
    return std::ranges::count_if(findings, [&](const Json& finding) { return finding.at("level") == level; });
  };
  if (arguments.json) {
    const Json all{{"format_version", kDoctorFormatVersion},
                   {"ringlet", RINGLET_VERSION},
                   {"problems", count("problem")},
                   {"findings", findings}};
    fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
  } else {
    fmt::print("\nRinglet {}: {}, {}\n", RINGLET_VERSION, counted(count("problem"), "problem"),
               counted(count("note"), "note"));
  }
  if (count("problem") > 0) throw failure("found {}", counted(count("problem"), "problem"));
}

}  // namespace ringlet
