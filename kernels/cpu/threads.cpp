// The caller starts on the tasks at once, and its helpers join in as they get a core. It waits only for those that did.
// OpenMP would wait for every thread at the end of every kernel, so one that shares its core with another program
// would hold up each for a whole time slice.
#include "kernels/cpu/threads.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace ringlet::cpu {
namespace {

using namespace std::chrono_literals;

// Where threads wait for another to change an atomic.
class Signal {
 public:
  // Polls for a moment first, since kernels follow each other sooner than a thread wakes.
  void wait_until(const auto& ready) {
    constexpr auto kPolling = 200us;
    for (const auto start = std::chrono::steady_clock::now(); !ready(); std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() - start < kPolling) continue;
      std::unique_lock lock(mutex_);
      changed_.wait(lock, ready);
      return;
    }
  }

  void wake(int64_t threads) {
    const std::scoped_lock lock(mutex_);
    while (threads-- > 0) changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

struct Job {
  int64_t tasks = 0;
  const void* task = nullptr;
  Threads::Call call = nullptr;
};

class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    seats_ = kClosed;
    offered_.wake(std::ssize(helpers_));
  }

  void run(const Job& job, int helpers) {
    while (std::ssize(helpers_) < helpers) helpers_.emplace_back([this] { help(); });
    job_ = job;
    next_task_ = 0;
    left_ = 0;
    seats_ = helpers;
    offered_.wake(helpers);

    work(0);
    const int joined = helpers - seats_.exchange(0);
    done_.wait_until([&] { return left_ == joined; });
  }

 private:
  static constexpr int kClosed = -1;

  void work(int thread) noexcept {
    for (int64_t i = next_task_++; i < job_.tasks; i = next_task_++) job_.call(job_.task, i, thread);
  }

  // A helper may look at the job only once it has taken a seat, whose number is its own for that job.
  void help() {
    while (true) {
      offered_.wait_until([&] { return seats_ != 0; });
      int seat = seats_;
      if (seat == kClosed) return;
      if (seat == 0 || !seats_.compare_exchange_strong(seat, seat - 1)) continue;
      work(seat);
      ++left_;
      done_.wake(1);
    }
  }

  Job job_;
  std::atomic<int64_t> next_task_ = 0;
  std::atomic<int> seats_ = 0;  // How many more helpers may join the job.
  std::atomic<int> left_ = 0;   // How many joined it, and have finished.
  Signal offered_;
  Signal done_;
  std::vector<std::jthread> helpers_;  // Last, so that they end first.
};

}  // namespace

// Each calling thread has a team of its own, so a task must not itself run on more than one thread.
void Threads::share(int64_t tasks, const void* task, Call call) const {
  if (const auto helpers = static_cast<int>(std::min<int64_t>(tasks, count_)) - 1; helpers > 0) {
    thread_local Team team;
    team.run({tasks, task, call}, helpers);
  } else {
    for (int64_t i = 0; i < tasks; ++i) call(task, i, 0);
  }
}

}  // namespace ringlet::cpu
