// What went wrong in a job, from what each of its ranks has to say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/error.h"

namespace ringlet {

struct RankStatus {
  enum class State {  // From the least grave to the gravest.
    silent,           // It has not answered.
    running,          // It knows of nothing wrong.
    timed_out,        // It has waited too long.
    cut_off,          // Its link has reported an error.
    failed,           // It threw, and has left the job's body.
  };

  State state = State::silent;
  bool waiting = false;    // For another rank.
  int64_t activities = 0;  // How many it has begun, which tells how far it has come.
  Error::Cause cause = Error::Cause::failure;
  std::string text;  // The error if it has one, else its activity.
};

bool all_failed(const std::vector<RankStatus>& ranks);

// The one message for the whole job. A rank that timed out mostly waits for a neighbour who waits in turn, so the blame
// goes to those who do not answer, or else to those who wait for nobody.
Error diagnose(const std::vector<RankStatus>& ranks, const std::vector<std::string>& hosts, double timeout);

}  // namespace ringlet
