#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "kernels/error.h"

namespace ringlet {

// What a rank's threads tell its watchdog (dist/job/mpi_watchdog.h), which has to act when they no longer can.
class Vitals {
 public:
  // While one of these exists, the rank is waiting for another.
  class Waiting {
   public:
    explicit Waiting(Vitals& vitals) : vitals_(vitals) { ++vitals_.waiters_; }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() {
      vitals_.note_progress();
      --vitals_.waiters_;
    }

   private:
    Vitals& vitals_;
  };

  struct Activity {
    std::string name = "start-up";
    int64_t number = 0;  // Tells which of two ranks has come further.
  };

  using Hook = std::function<void(const Error&)>;
  using Probe = std::function<std::string()>;  // Returns a link's error, or nothing.

  void note_progress() { ++progress_; }
  int64_t progress() const { return progress_; }
  bool is_waiting() const { return waiters_ > 0; }

  void set_activity(std::string name);
  Activity activity() const;

  // For a link that works on the GPU. The host waits for that inside any CUDA call, where no Waiting can mark it, so
  // for as long as a probe is set, all time without progress counts as waiting.
  void set_probe(const void* link, Probe probe);  // Null removes that link's.
  bool may_be_waiting() const;
  std::string link_error() const;

  void set_hook(Hook hook);
  void run_hook(const Error& error) const;

 private:
  std::atomic<int> waiters_ = 0;
  std::atomic<int64_t> progress_ = 0;

  mutable std::mutex mutex_;  // Held while a callback runs, so that its owner cannot go away under it.
  Activity activity_;
  std::map<const void*, Probe> probes_;
  Hook hook_;
};

}  // namespace ringlet
