#include "tools/gpusim/runtime/scheduler.h"

#include <chrono>
#include <thread>

#include "tools/gpusim/failure.h"

namespace gpusim {
namespace {

using namespace std::chrono_literals;

constexpr size_t kQueueLength = 2048;  // A real launch queue is not endless either.
constexpr auto kShortestPause = 20us;  // While waiting for another rank. It doubles each time that nothing moves.
constexpr int kMaxDoublings = 8;
constexpr auto kHostAway = 200ms;  // After so long without a call, a thread of ours takes over the communication.

}  // namespace

TaskPointer Scheduler::submit(const Work& work, size_t track, std::vector<TaskPointer> after) {
  if (pending_.size() >= kQueueLength) attempt(TaskPointer(*std::next(pending_.begin(), kQueueLength / 2)));
  if (pending_.size() >= kQueueLength) attempt(TaskPointer(pending_.front()));

  const auto task = std::make_shared<Task>(Task{.work = work, .track = track, .number = ++submitted_, .clock = host_});
  if (work.sequence) after.push_back(std::exchange(work.sequence->last, task));
  std::erase(after, nullptr);
  std::ranges::sort(after, std::greater{}, [](const TaskPointer& earlier) { return earlier->number; });
  for (const TaskPointer& earlier : after) task->clock.merge(earlier->clock);
  task->clock.learn(track, task->number);
  task->after = std::move(after);
  pending_.push_back(task);

  if (work.sequence && !std::exchange(serving_, true)) std::thread(&Scheduler::serve_while_host_is_away, this).detach();
  return task;
}

void Scheduler::wait(const TaskPointer& task) {
  while (!attempt(task)) {
    serve_other_ranks();
    pause();
  }
  host_.merge(task->clock);
}

bool Scheduler::query(const TaskPointer& task) {
  if (!task->done && !std::exchange(task->queried, true)) return false;
  while (!attempt(task)) {
    serve_other_ranks();
    pause();  // So that a host that polls does not spin.
    if (idle_attempts_ > 1) return false;
  }
  host_.merge(task->clock);
  return true;
}

void Scheduler::run_what_can_run() {
  const std::vector<TaskPointer> newest_first(pending_.rbegin(), pending_.rend());
  for (const TaskPointer& task : newest_first) attempt(task);
}

bool Scheduler::attempt(const TaskPointer& task) {
  ++attempts_;
  return advance(*task);
}

bool Scheduler::advance(Task& task) {
  if (task.done || std::exchange(task.last_attempt, attempts_) == attempts_) return task.done;
  bool ready = true;
  for (const TaskPointer& earlier : task.after) ready = advance(*earlier) && ready;
  if (!ready || !step(task)) return false;

  task.done = true;
  task.after.clear();
  task.work = {.name = task.work.name};
  const auto entry = std::ranges::find(pending_, &task, &TaskPointer::get);
  if (task.footprint) {
    check_races(task);
    unordered_.push_back(*entry);
  }
  pending_.erase(entry);
  std::erase_if(unordered_, [&](const TaskPointer& finished) {
    const bool known =
        std::ranges::all_of(pending_, [&](const TaskPointer& other) { return other->follows(*finished); });
    if (known) finished->footprint.reset();
    return known;
  });
  return true;
}

bool Scheduler::step(Task& task) {
  if (!task.work.step) return true;
  const auto is_unordered = [&](const TaskPointer& other) {
    return !other->work.name.empty() && !other->follows(task) && !task.follows(*other);
  };
  if (!task.footprint &&
      (std::ranges::any_of(pending_, is_unordered) || std::ranges::any_of(unordered_, is_unordered))) {
    task.footprint = std::make_unique<Footprint>();
  }
  memory_.footprint = task.footprint.get();
  const Progress progress = task.work.step();
  memory_.footprint = nullptr;
  if (progress != Progress::none) idle_attempts_ = 0;
  return progress == Progress::done;
}

void Scheduler::check_races(const Task& task) const {
  for (const TaskPointer& other : unordered_) {
    if (task.follows(*other)) continue;
    const std::optional<Footprint::Clash> clash = task.footprint->clash_with(*other->footprint);
    if (!clash) continue;
    fail("race between streams: no event or wait orders two uses of {:#x}, {}\n  {} by {}\n  {} by {}", clash->address,
         memory_.describe(clash->address), clash->mine_writes ? "written" : "read", task.work.name,
         clash->other_writes ? "written" : "read", other->work.name);
  }
}

// Another rank may be waiting for communication that this process's host has not waited for yet.
void Scheduler::serve_other_ranks() {
  std::vector<TaskPointer> communicating;
  std::ranges::copy_if(pending_, std::back_inserter(communicating),
                       [](const TaskPointer& task) { return task->work.sequence != nullptr; });
  ++attempts_;
  for (const TaskPointer& task : communicating) advance(*task);
}

// A GPU goes on communicating while its host sits in, say, MPI_Barrier.
void Scheduler::serve_while_host_is_away() {
  const std::scoped_lock lock(mutex_);
  for (;;) {
    const auto activity = std::pair(submitted_, attempts_);
    mutex_.unlock();
    std::this_thread::sleep_for(kHostAway);
    mutex_.lock();
    if (activity != std::pair(submitted_, attempts_)) continue;
    do {
      serve_other_ranks();
      pause();
    } while (idle_attempts_ <= kMaxDoublings);
  }
}

void Scheduler::pause() {
  const auto duration = kShortestPause * (1 << std::min(idle_attempts_, kMaxDoublings));
  idle_attempts_ = std::min(idle_attempts_ + 1, kMaxDoublings + 1);
  mutex_.unlock();
  std::this_thread::sleep_for(duration);
  mutex_.lock();
}

}  // namespace gpusim
