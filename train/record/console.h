#pragma once

#include <chrono>
#include <string>

#include "train/plan/plan.h"
#include "train/run/summary.h"

namespace ringlet {

// A run's standard output. On a terminal, progress is one line that is rewritten; elsewhere it is whole lines.
class Console {
 public:
  // Unless `every_report` is set, progress that follows too closely on the last is dropped.
  Console(const Plan& plan, bool every_report);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { print(""); }

  void print(const std::string& text);
  void print_progress(const Progress& progress);
  void print_score(int64_t step, const std::string& split, const Score& score, const std::optional<Score>& baseline);

 private:
  Plan plan_;
  bool every_report_;
  bool terminal_;
  bool line_open_ = false;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace ringlet
