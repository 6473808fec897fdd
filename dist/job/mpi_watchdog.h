#pragma once

#include <mpi.h>

#include <chrono>
#include <deque>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "dist/job/diagnosis.h"
#include "dist/job/group.h"

namespace ringlet {

// A thread on every rank that ends the job when a rank fails or waits too long. It is a thread because the rank itself
// may be anywhere: in a collective, a CUDA call or a read that never returns.
//
// A watchdog that sees trouble, or hears of it, tells all others how its own rank is doing. So after a short while each
// knows the same, and one of them prints the diagnosis.
class Watchdog {
 public:
  // All ranks make theirs together.
  Watchdog(std::string program, Group& group);

  // The job's body has ended, with this error or with none. Returns the exit status if all ranks can leave in good
  // order, because all have failed or none has. Otherwise the job is aborted.
  int finish(const std::optional<Error>& error);

 private:
  using Clock = std::chrono::steady_clock;

  void watch();
  void tick();
  bool has_waited_too_long();
  void report_status(RankStatus::State state, const std::string& text, Error::Cause cause = Error::Cause::failure);
  void tell_others(int tag, RankStatus status);
  void listen();
  void diagnose_and_end();
  void go_on_listening();
  bool another_host_is_silent() const;
  [[noreturn]] void end_job(const Error& error) const;

  const RankStatus& own() const { return ranks_[group_.rank()]; }

  std::string program_;
  Group& group_;
  std::vector<std::string> hosts_;
  MPI_Comm comm_ = MPI_COMM_NULL;  // Its own, since the ranks' messages may be half sent.

  std::promise<std::optional<Error>> body_ended_;
  std::future<std::optional<Error>> outcome_ = body_ended_.get_future();
  bool succeeded_ = false;

  Clock::time_point last_tick_ = Clock::now();
  Clock::duration waited_{};
  int64_t last_progress_ = 0;

  std::vector<RankStatus> ranks_;
  std::optional<Error> announced_;           // The diagnosis, if another rank has printed it.
  std::deque<std::vector<uint8_t>> outbox_;  // MPI reads these until the sends are complete.
  std::vector<MPI_Request> sends_;
  int exit_status_ = 0;
  std::thread thread_;
};

}  // namespace ringlet
