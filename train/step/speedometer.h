#pragma once

#include <chrono>
#include <cstdint>

#include "kernels/backend.h"

namespace ringlet {

// Times training steps. The first few, which fill the pool and the caches, count only in a run that has no others.
class Speedometer {
 public:
  explicit Speedometer(Backend& backend) : backend_(backend) {}

  // `waited` is a running total of seconds, for share_of_time().
  void begin_step(double waited) {
    if (steps_ == kWarmUpSteps) {
      pause();
      seconds_ = 0;
      samples_ = 0;
      waited_before_ = waited;
    }
    if (!running_) resume();
  }

  void end_step(int64_t samples) {
    ++steps_;
    samples_ += samples;
  }

  // Waits for the device, and stops the clock until the next step begins.
  void pause() {
    if (!running_) return;
    backend_.synchronize();
    seconds_ += std::chrono::duration<double>(Clock::now() - started_).count();
    running_ = false;
  }

  double samples_per_second() {
    const bool was_running = running_;
    pause();
    if (was_running) resume();
    return samples_ > 0 ? static_cast<double>(samples_) / seconds_ : 0;
  }

  double share_of_time(double waited) const { return samples_ > 0 ? (waited - waited_before_) / seconds_ : 0; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int64_t kWarmUpSteps = 3;

  void resume() {
    started_ = Clock::now();
    running_ = true;
  }

  Backend& backend_;
  Clock::time_point started_;
  bool running_ = false;
  int64_t steps_ = 0;
  int64_t samples_ = 0;
  double seconds_ = 0;
  double waited_before_ = 0;
};

}  // namespace ringlet
