#include "dist/job/mpi_watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <utility>

#include "dist/job/mpi_launcher.h"
#include "dist/job/mpi_library.h"
#include "engine/errors.h"

namespace ringlet {
namespace {

using State = RankStatus::State;

constexpr auto kTick = std::chrono::milliseconds(100);
constexpr auto kListeningTick = std::chrono::milliseconds(2);
constexpr auto kPatience = std::chrono::seconds(2);  // For the other ranks to answer, or to run into the same error.

constexpr int kStatusTag = 0;
constexpr int kDiagnosisTag = 1;

std::string encode(const RankStatus& one) {
  constexpr size_t kLongestText = 3000;  // MPI delivers a message under 4 KB even if its sender then stops.
  return fmt::format("{} {:d} {} {} {}", static_cast<int>(one.state), one.waiting, one.activities,
                     static_cast<int>(one.cause), one.text.substr(0, kLongestText));
}

RankStatus decode(const std::string& message) {
  RankStatus one;
  int state = 0;
  int cause = 0;
  std::istringstream words(message);
  words >> state >> one.waiting >> one.activities >> cause;
  one.state = static_cast<State>(state);
  one.cause = static_cast<Error::Cause>(cause);
  std::getline(words.ignore(), one.text, '\0');
  return one;
}

bool has_answered(const RankStatus& one) { return one.state != State::silent; }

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
void Watchdog::tell_others(int tag, const RankStatus& status) {
  const std::string& message = outbox_.emplace_back(encode(status));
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
    const RankStatus heard = decode(message);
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
