#include "tests/unit/thread_group.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "engine/errors.h"

namespace ringlet {
namespace {

using Route = std::tuple<Group::Channel, int, int>;  // From a rank, to a rank.

// A queue of messages for each route.
class Mail {
 public:
  void send(const Route& route, std::string message) {
    const std::scoped_lock lock(mutex_);
    queues_[route].push_back(std::move(message));
    changed_.notify_all();
  }

  std::string receive(const Route& route) {
    std::unique_lock lock(mutex_);
    std::deque<std::string>& queue = queues_[route];
    changed_.wait(lock, [&] { return !queue.empty() || first_error_; });
    if (queue.empty()) throw failure("another rank failed");
    std::string message = std::move(queue.front());
    queue.pop_front();
    return message;
  }

  // Wakes the ranks that would wait for ever.
  void fail(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (!first_error_) first_error_ = error;
    changed_.notify_all();
  }

  std::exception_ptr first_error() const { return first_error_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Route, std::deque<std::string>> queues_;
  std::exception_ptr first_error_;
};

class ThreadGroup final : public Group {
 public:
  ThreadGroup(Mail& mail, int rank, int size) : mail_(mail), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void exchange_on(Channel channel, View send, int to, View receive, int from) override {
    if (send.bytes() > 0)
      mail_.send({channel, rank_, to}, std::string(static_cast<const char*>(send.data), send.bytes()));
    if (receive.bytes() == 0) return;
    const std::string message = mail_.receive({channel, from, rank_});
    if (std::ssize(message) != receive.bytes()) {
      throw failure("rank {} sent {} bytes where rank {} expected {}", from, message.size(), rank_, receive.bytes());
    }
    message.copy(static_cast<char*>(receive.data), message.size());
  }

  std::vector<std::string> gather_messages(const std::string& mine) override {
    std::vector<std::string> messages(size_);
    for (int to = 0; to < size_; ++to) mail_.send({Channel::main, rank_, to}, mine);
    for (int from = 0; from < size_; ++from) messages[from] = mail_.receive({Channel::main, from, rank_});
    return messages;
  }

  std::unique_ptr<Collectives> native_collectives(Pool& /*pool*/) override {
    throw bad_input("threads have no native collectives");
  }

 private:
  Mail& mail_;
  int rank_;
  int size_;
};

}  // namespace

void run_thread_group(int ranks, const std::function<void(const std::shared_ptr<Group>&)>& body) {
  Mail mail;
  std::vector<std::jthread> threads(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      try {
        body(std::make_shared<ThreadGroup>(mail, rank, ranks));
      } catch (...) {
        mail.fail(std::current_exception());
      }
    });
  }
  threads.clear();
  if (mail.first_error()) std::rethrow_exception(mail.first_error());
}

}  // namespace ringlet
