#include "dist/communication_thread.h"

#include <utility>

namespace ringlet {

CommunicationThread::CommunicationThread(bool own_thread) {
  if (own_thread) thread_ = std::thread([this] { run_errands(); });
}

CommunicationThread::~CommunicationThread() {
  if (!has_thread()) return;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

CommunicationThread::Ticket CommunicationThread::send(std::function<void()> errand) {
  if (!has_thread()) {
    errand();
    return 0;
  }
  const std::scoped_lock lock(mutex_);
  errands_.push_back(std::move(errand));
  changed_.notify_all();
  return ++sent_;
}

void CommunicationThread::wait_for(Ticket ticket) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return done_ >= ticket || error_; });
  if (error_) std::rethrow_exception(error_);
}

void CommunicationThread::run_errands() {
  std::unique_lock lock(mutex_);
  while (!error_) {
    changed_.wait(lock, [&] { return !errands_.empty() || closing_; });
    if (errands_.empty()) return;
    const std::function<void()> errand = std::move(errands_.front());
    errands_.pop_front();

    lock.unlock();
    try {
      errand();
      lock.lock();
      ++done_;
    } catch (const std::exception&) {
      lock.lock();
      error_ = std::current_exception();
    }
    changed_.notify_all();
  }
}

}  // namespace ringlet
