#pragma once

#include <optional>
#include <string>

#include "dist/job/group.h"

namespace ringlet {

// Makes SIGUSR1 a request to stop, which waits for the first step. Call it as early as possible: it also starts the
// clock of --time-limit.
void prepare_for_interruptions();

// What cannot be planned by step number: signals, the time limit, and checkpoints by the clock. Ranks learn of these at
// different moments, so they vote every few steps, and all act after the same one.
class Interruptions {
 public:
  struct Decision {
    std::string stop_reason;  // Empty to go on.
    bool checkpoint_due = false;
  };

  // While it lives, Ctrl-C and SIGTERM are requests to stop too.
  Interruptions(Group& group, std::optional<double> time_limit, std::optional<double> seconds_between_checkpoints);
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;
  ~Interruptions();

  Decision after_step();  // All ranks call it after every step.
  void checkpoint_saved();

 private:
  Group& group_;
  std::optional<double> time_limit_;
  std::optional<double> seconds_between_checkpoints_;
  double last_checkpoint_;  // In seconds since the program began, like the next.
  double last_vote_;
  int64_t steps_between_votes_ = 1;
  int64_t steps_since_vote_ = 0;
};

}  // namespace ringlet
