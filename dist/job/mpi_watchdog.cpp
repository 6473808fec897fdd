#include "dist/job/mpi_watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "dist/job/mpi_library.h"
#include "engine/errors.h"

namespace ringlet {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankStatus, state, waiting, activities, cause, text)

namespace {

using State = RankStatus::State;

constexpr auto kTick = std::chrono::milliseconds(100);
constexpr auto kListeningTick = std::chrono::milliseconds(2);
constexpr auto kPatience = std::chrono::seconds(2);  // For the other ranks to answer, or to run into the same error.

constexpr int kStatusTag = 0;
constexpr int kDiagnosisTag = 1;

constexpr auto kGrace = std::chrono::milliseconds(2500);  // A launcher takes two seconds to kill its own ranks.
constexpr auto kPoll = std::chrono::milliseconds(10);
// At the first signal mpirun begins to end the job. At the second, or in Open MPI 5 the third, it stops waiting for it.
constexpr int kSignals = 3;

bool has_answered(const RankStatus& one) { return one.state != State::silent; }

bool ends_in_time(pid_t process) {
  for (auto waited = 0 * kPoll; waited < kGrace; waited += kPoll) {
    if (kill(process, 0) != 0) return true;
    std::this_thread::sleep_for(kPoll);
  }
  return false;
}

// Does what a user does with Ctrl-C. That takes a process of its own, since the ranks are the first to be killed.
void keep_interrupting(pid_t launcher, bool at_once) {
  if (fork() != 0) return;
  setsid();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);  // The launcher waits for them.
  for (int sent = 0; sent < kSignals; ++sent) {
    if ((sent > 0 || !at_once) && ends_in_time(launcher)) break;
    kill(launcher, SIGTERM);
  }
  _exit(0);
}

// Aborts a job that may have lost a host. After a plain MPI_Abort the ranks would end, but Open MPI's launcher would
// wait for that host's daemon, and the daemon for it, until TCP gives up a quarter of an hour later.
void abort_across_hosts(int status) {
  const pid_t parent = getppid();
  std::error_code unreadable;
  const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", parent), unreadable).filename();
  if (program == "orterun" || program == "prte") {  // What mpirun is in versions 4 and 5.
    keep_interrupting(parent, true);
    std::this_thread::sleep_for(kSignals * kGrace);  // No MPI_Abort first: a signal after that crashes mpirun.
  } else if (program == "orted" || program == "prted") {
    keep_interrupting(parent, false);
  }
  MPI_Abort(MPI_COMM_WORLD, status);
}

}  // namespace

Watchdog::Watchdog(std::string program, Group& group)
    : program_(std::move(program)), group_(group), hosts_(group.gather_messages(host_name())), ranks_(group.size()) {
  MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
  thread_ = std::thread([this] { watch(); });
}

int Watchdog::finish(const std::optional<Error>& error) {
  body_ended_.set_value(error);
  thread_.join();
  MPI_Waitall(static_cast<int>(sends_.size()), sends_.data(), MPI_STATUSES_IGNORE);
  MPI_Comm_free(&comm_);
  return exit_status_;
}

void Watchdog::watch() {
  while (!succeeded_) {
    outcome_.wait_for(kTick);
    tick();
    if (has_answered(own())) return diagnose_and_end();
  }
}

// A rank reports its status once, and again if it then fails.
void Watchdog::tick() {
  listen();
  if (outcome_.valid() && outcome_.wait_for(Clock::duration::zero()) == std::future_status::ready) {
    const std::optional<Error> error = outcome_.get();
    succeeded_ = !error;
    if (error) report_status(State::failed, error->what(), error->cause());
  }
  if (has_answered(own())) return;

  const std::string activity = group_.vitals().activity().name;
  if (const std::string error = group_.vitals().link_error(); !error.empty()) {
    report_status(State::cut_off, fmt::format("{}: {}", activity, error));
  } else if (has_waited_too_long()) {
    report_status(State::timed_out, activity);
  } else if (announced_ || std::ranges::any_of(ranks_, has_answered)) {
    report_status(State::running, activity);
  }
}

// A long gap between ticks means that this process was suspended. Then the others were too, or they will complain.
bool Watchdog::has_waited_too_long() {
  const auto now = Clock::now();
  waited_ += std::min<Clock::duration>(now - std::exchange(last_tick_, now), 3 * kTick);
  const int64_t progress = group_.vitals().progress();
  if (std::exchange(last_progress_, progress) != progress || !group_.vitals().may_be_waiting()) waited_ = {};
  return group_.timeout() > 0 && std::chrono::duration<double>(waited_).count() >= group_.timeout();
}

void Watchdog::report_status(State state, const std::string& text, Error::Cause cause) {
  ranks_[group_.rank()] = {state, group_.vitals().is_waiting(), group_.vitals().activity().number, cause, text};
  tell_others(kStatusTag, own());
}

// Never blocks, and ignores errors: a rank that cannot be reached just stays silent.
void Watchdog::tell_others(int tag, RankStatus status) {
  constexpr size_t kLongestText = 3000;  // MPI delivers a message under 4 KB even if its sender then stops.
  status.text = status.text.substr(0, kLongestText);
  const std::vector<uint8_t>& message = outbox_.emplace_back(nlohmann::json::to_cbor(status));
  for (int other = 0; other < group_.size(); ++other) {
    if (other == group_.rank()) continue;
    MPI_Isend(message.data(), static_cast<int>(message.size()), MPI_BYTE, other, tag, comm_,
              &sends_.emplace_back(MPI_REQUEST_NULL));
  }
}

void Watchdog::listen() {
  while (true) {
    int arrived = 0;
    MPI_Status envelope;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &arrived, &envelope);
    if (arrived == 0) return;

    int length = 0;
    MPI_Get_count(&envelope, MPI_BYTE, &length);
    std::string message(length, '\0');
    MPI_Recv(message.data(), length, MPI_BYTE, envelope.MPI_SOURCE, envelope.MPI_TAG, comm_, MPI_STATUS_IGNORE);
    const auto heard = nlohmann::json::from_cbor(message).get<RankStatus>();
    if (envelope.MPI_TAG == kDiagnosisTag) {
      announced_ = Error(heard.text, heard.cause);
    } else {
      ranks_[envelope.MPI_SOURCE] = heard;
    }
  }
}

void Watchdog::go_on_listening() {
  for (const auto until = Clock::now() + kPatience; Clock::now() < until && !announced_ && !all_failed(ranks_);) {
    std::this_thread::sleep_for(kListeningTick);
    tick();
  }
}

// The lowest rank that answers speaks. If that is not rank 0, it first gives rank 0 time to end the job from the other
// side of a cut link.
void Watchdog::diagnose_and_end() {
  go_on_listening();
  if (!group_.is_root()) go_on_listening();
  if (std::any_of(ranks_.begin(), ranks_.begin() + group_.rank(), has_answered)) go_on_listening();

  const Error error = announced_.value_or(diagnose(ranks_, hosts_, group_.timeout()));
  const bool in_good_order = !announced_ && all_failed(ranks_);
  if (in_good_order ? group_.is_root() : !announced_) fmt::print(stderr, "{}: {}\n", program_, error.what());
  exit_status_ = error.exit_status();
  if (in_good_order) return;

  if (!announced_) tell_others(kDiagnosisTag, {.cause = error.cause(), .text = error.what()});
  end_job(error);
}

bool Watchdog::another_host_is_silent() const {
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (!has_answered(ranks_[rank]) && hosts_[rank] != hosts_[group_.rank()]) return true;
  }
  return false;
}

void Watchdog::end_job(const Error& error) const {
  alarm(3 * kPatience.count());  // Ends this process even if the hook hangs, or MPI_Abort cannot reach the launcher.
  group_.vitals().run_hook(error);
  if (announced_) std::this_thread::sleep_for(kPatience);  // The speaker's hook may still be running.
  if (!announced_ && another_host_is_silent()) abort_across_hosts(exit_status_);
  MPI_Abort(MPI_COMM_WORLD, exit_status_);
  std::_Exit(exit_status_);
}

}  // namespace ringlet
