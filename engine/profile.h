// Where the time of a training step goes: what --profile prints.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/backend.h"

namespace ringlet {

// The least that a piece of a step has to do.
struct Work {
  double flops = 0;  // Two for each multiply-add of the direct formula, however few a kernel really makes.
  double bytes = 0;  // Each operand read or written once.
};

// Every moment of a step counts for one line: that of the innermost open Scope. The clock is read only after the back
// end has caught up, so a profiled step cannot be captured, and on a GPU it is slower than a real one.
class Profile {
 public:
  // Lines that are not ops.
  static constexpr const char* kInputWait = "input wait";
  static constexpr const char* kOptimizer = "optimizer";
  static constexpr const char* kCommunication = "communication";

  struct Line {
    std::string name;
    std::string pass;  // Of an op: "forward" or "backward".
    Work work;
    double seconds = 0;
  };

  // Times its own life, on the thread that runs the network. Does nothing if the profile is null, or between steps.
  class Scope {
   public:
    Scope(Profile* profile, const std::string& name, const Work& work = {}, const std::string& pass = "");
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() noexcept(false);  // Waiting for a GPU can bring an error to light.

    void add(const Work& work) const;

   private:
    Profile* profile_;
    size_t line_ = 0;
  };

  explicit Profile(Backend& backend) : backend_(backend) {}

  // The first few steps, which fill the pool and the caches, count only in a run that has no others.
  void begin_step();
  void end_step();

  // Sums over the steps that count, in order of first appearance.
  const std::vector<Line>& lines() const { return lines_; }

  // A table of the mean step. On the CPU it first measures the multiply-add peak of this many threads.
  std::string report(int threads) const;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int64_t kWarmUpSteps = 3;

  size_t open(const std::string& name, const std::string& pass);
  void charge_innermost();

  Backend& backend_;
  std::vector<Line> lines_;
  std::vector<size_t> open_;  // Indices of lines, outermost first.
  Clock::time_point charged_until_;
  int64_t steps_ = 0;
};

}  // namespace ringlet
