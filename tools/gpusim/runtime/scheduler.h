// Runs the work of all streams as late as the rules allow: only when the host waits, only what it waits for, and the
// newest first. Work that no event or wait puts in order is also checked for touching the same bytes.
#pragma once

#include <list>
#include <mutex>

#include "tools/gpusim/machine/global_memory.h"
#include "tools/gpusim/machine/ordering.h"
#include "tools/gpusim/runtime/work.h"

namespace gpusim {

using TaskPointer = std::shared_ptr<Task>;

struct Task {
  Work work;
  size_t track = 0;  // Its stream, or its branch of a graph.
  Epoch number = 0;  // In order of submission.
  Clock clock;       // For each track, the last task that is sure to have ended when this one does.
  std::vector<TaskPointer> after;
  bool done = false;
  bool queried = false;
  uint64_t last_attempt = 0;
  std::unique_ptr<Footprint> footprint;

  bool follows(const Task& other) const { return clock.covers(other.track, other.number); }
};

// Every method needs `mutex` held. Those that wait for another rank release it while they sleep.
class Scheduler {
 public:
  Scheduler(GlobalMemory& memory, std::mutex& mutex) : memory_(memory), mutex_(mutex) {}

  size_t new_track() { return tracks_++; }
  TaskPointer submit(const Work& work, size_t track, std::vector<TaskPointer> after);

  void wait(const TaskPointer& task);
  bool query(const TaskPointer& task);  // The first query of unfinished work says no.
  void run_what_can_run();

 private:
  bool attempt(const TaskPointer& task);
  bool advance(Task& task);
  bool step(Task& task);
  void check_races(const Task& task) const;
  void serve_other_ranks();
  void serve_while_host_is_away();
  void pause();

  GlobalMemory& memory_;
  std::mutex& mutex_;
  std::list<TaskPointer> pending_;
  std::list<TaskPointer> unordered_;  // Finished, but not known to be by some pending task.
  Clock host_;                        // What the host has waited for.
  size_t tracks_ = 0;
  Epoch submitted_ = 0;
  uint64_t attempts_ = 0;
  int idle_attempts_ = 0;
  bool serving_ = false;
};

}  // namespace gpusim
