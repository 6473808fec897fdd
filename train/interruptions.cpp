#include "train/interruptions.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <utility>

namespace ringlet {
namespace {

using Clock = std::chrono::steady_clock;

// Open MPI 5 kills a quarter of a second after SIGTERM. A vote after every step would hold a fast GPU back.
constexpr double kSecondsBetweenVotes = 0.02;

Clock::time_point program_start = Clock::now();
std::atomic<int> signal_seen = 0;
std::atomic<double> signal_time = 0;

double seconds_running() { return std::chrono::duration<double>(Clock::now() - program_start).count(); }

// One request can arrive twice, by way of the process group. A later Ctrl-C is a user who will not wait.
void note_signal(int number) {
  if (signal_seen.exchange(number) == 0) signal_time = seconds_running();
  if (number == SIGINT && seconds_running() > signal_time + 1) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
}

void handle(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

struct Vote {
  int signal = 0;
  bool out_of_time = false;  // Rank 0's clock decides this and the next two.
  bool checkpoint_due = false;
  int64_t steps_to_next = 1;
};

}  // namespace

void prepare_for_interruptions() {
  program_start = Clock::now();
  handle(SIGUSR1, note_signal);
  handle(SIGXFSZ, SIG_IGN);  // A file past `ulimit -f` then fails like one on a full disk.
}

Interruptions::Interruptions(Group& group, std::optional<double> time_limit,
                             std::optional<double> seconds_between_checkpoints)
    : group_(group),
      time_limit_(time_limit),
      seconds_between_checkpoints_(seconds_between_checkpoints),
      last_checkpoint_(seconds_running()),
      last_vote_(last_checkpoint_) {
  handle(SIGINT, note_signal);
  handle(SIGTERM, note_signal);
}

Interruptions::~Interruptions() {
  handle(SIGINT, SIG_DFL);
  handle(SIGTERM, SIG_DFL);
}

Interruptions::Decision Interruptions::after_step() {
  if (++steps_since_vote_ < steps_between_votes_) return {};
  const double now = seconds_running();
  const auto steps = static_cast<double>(std::exchange(steps_since_vote_, 0));
  const double steps_that_fit = steps * kSecondsBetweenVotes / (now - std::exchange(last_vote_, now));
  const std::vector<Vote> votes = group_.gather(
      Vote{.signal = signal_seen,
           .out_of_time = time_limit_ && now >= *time_limit_,
           .checkpoint_due = seconds_between_checkpoints_ && now >= last_checkpoint_ + *seconds_between_checkpoints_,
           .steps_to_next = static_cast<int64_t>(std::clamp(steps_that_fit, 1.0, 2 * steps))});
  steps_between_votes_ = votes.front().steps_to_next;

  Decision decision{.checkpoint_due = votes.front().checkpoint_due};
  if (votes.front().out_of_time) decision.stop_reason = "--time-limit";
  if (const int signal = std::ranges::max(votes, {}, &Vote::signal).signal; signal != 0) {
    decision.stop_reason = signal == SIGINT ? "Ctrl-C" : signal == SIGTERM ? "SIGTERM" : "SIGUSR1";
  }
  return decision;
}

void Interruptions::checkpoint_saved() { last_checkpoint_ = seconds_running(); }

}  // namespace ringlet
