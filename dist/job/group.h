#pragma once

#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "dist/collectives.h"
#include "dist/job/vitals.h"
#include "dist/transport.h"

namespace ringlet {

// The ranks of a job, and messages between their hosts' memories. All ranks make the same calls in the same order.
class Group : public Transport {
 public:
  static constexpr double kDefaultTimeout = 600;

  // Messages on one channel never meet those on another, so each thread can have its own.
  enum class Channel { main, sums };
  virtual void exchange_on(Channel channel, View send, int to, View receive, int from) = 0;
  void exchange(View send, int to, View receive, int from) final {
    exchange_on(Channel::main, send, to, receive, from);
  }

  // Half of an exchange on the main channel. The memory must stay as it is until finish_sends().
  virtual void start_send(View send, int to) { exchange(send, to, {}, to); }
  virtual void finish_sends() {}

  // Every rank's message, in rank order.
  virtual std::vector<std::string> gather_messages(const std::string& mine) = 0;

  // The collectives of the library underneath, on host memory.
  virtual std::unique_ptr<Collectives> native_collectives(Pool& pool) = 0;

  bool is_root() const { return rank() == 0; }

  // Rank 0's message.
  std::string broadcast(const std::string& message) { return gather_messages(is_root() ? message : "").front(); }

  // Every rank's value, in rank order.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather(const T& mine) {
    std::vector<T> values;
    for (const std::string& bytes : gather_messages({reinterpret_cast<const char*>(&mine), sizeof(T)})) {
      if (bytes.size() != sizeof(T)) throw bad_input("the ranks are out of step: all must make the same calls");
      std::memcpy(&values.emplace_back(), bytes.data(), sizeof(T));
    }
    return values;
  }

  // Runs work that may fail on some ranks only, and that does not communicate. If it throws anywhere, every rank throws
  // the error of the lowest rank that failed, so none goes on to wait for the others.
  void together(const std::function<void()>& work);

  // The same, for work that only rank 0 does.
  void on_root(const std::function<void()>& work);

  // An MPI job ends when a rank has waited this many seconds for another and nothing has moved. Zero waits for ever.
  void set_timeout(double seconds) { timeout_ = seconds; }
  double timeout() const { return timeout_; }

  // What every rank begins now, such as "step 12", for the message if one gets stuck.
  void set_activity(std::string name) { vitals_.set_activity(std::move(name)); }

  // Under NCCL, long work that neither communicates nor begins an activity must call this now and then.
  void note_progress() { vitals_.note_progress(); }

  // The hook gets the job's error when it is about to be aborted with this rank still at work. It runs on another
  // thread, and must neither throw nor use the group. Set it to null before what it uses goes away.
  void on_failure(Vitals::Hook hook) { vitals_.set_hook(std::move(hook)); }

  Vitals& vitals() { return vitals_; }

 private:
  std::atomic<double> timeout_ = kDefaultTimeout;
  Vitals vitals_;
};

// Runs this process as one rank of an MPI job, or alone if no launcher started it, and returns its exit status.
// If the body throws or times out, the error is printed once, after the program's name, and the whole job ends.
int run_mpi_group(const std::string& program, const std::function<void(const std::shared_ptr<Group>&)>& body);

}  // namespace ringlet
