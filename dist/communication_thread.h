#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace ringlet {

// Runs a rank's collectives in the order given. MPI moves a message only while some thread is calling it, so with a
// thread of its own this is to the CPU what a second stream is to a GPU. Without one, it runs each at once.
class CommunicationThread {
 public:
  using Ticket = int64_t;  // Zero waits for nothing.

  explicit CommunicationThread(bool own_thread);
  CommunicationThread(const CommunicationThread&) = delete;
  CommunicationThread& operator=(const CommunicationThread&) = delete;
  ~CommunicationThread();  // Finishes its errands, since the other ranks take part in them.

  bool has_thread() const { return thread_.joinable(); }

  Ticket send(std::function<void()> errand);

  // Throws what an errand threw. The errands after that one are dropped.
  void wait_for(Ticket ticket);

 private:
  void run_errands();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> errands_;
  Ticket sent_ = 0;
  Ticket done_ = 0;
  std::exception_ptr error_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace ringlet
