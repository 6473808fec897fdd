#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/geometry.h"

namespace ringlet::cpu {

// The calling thread and its helpers, up to a fixed number in all. threads.cpp says how they share the work.
class Threads {
 public:
  using Call = void (*)(const void* task, int64_t i, int thread);

  explicit Threads(int count) : count_(count) {}

  int count() const { return count_; }

  // Calls task(0) to task(tasks - 1), each on whichever thread is free. A task must not throw.
  template <class Task>
  void run(int64_t tasks, const Task& task) const {
    run_numbered(tasks, [&](int64_t i, int /*thread*/) { task(i); });
  }

  // The same with task(i, thread), where `thread` is below count() and no two calls at once have the same.
  template <class Task>
  void run_numbered(int64_t tasks, const Task& task) const {
    share(tasks, &task, [](const void* own, int64_t i, int thread) { (*static_cast<const Task*>(own))(i, thread); });
  }

  // Calls task(first, count) on consecutive parts of `items` things that are `floats_each` large.
  template <class Task>
  void split(int64_t items, int64_t floats_each, const Task& task) const {
    const int64_t part = std::max(ceil_div(kLeastFloats, floats_each), ceil_div(items, 4 * count_));
    run(ceil_div(items, part), [&](int64_t i) { task(i * part, std::min(part, items - i * part)); });
  }

  // Calls task(image, y) for every line of pixels in a batch.
  template <class Task>
  void for_lines(const Images& shape, const Task& task) const {
    split(shape.n * shape.h, shape.w * shape.c, [&](int64_t first, int64_t count) {
      for (int64_t line = first; line < first + count; ++line) task(line / shape.h, line % shape.h);
    });
  }

 private:
  static constexpr int64_t kLeastFloats = 8192;  // Less than this is done sooner than another thread wakes.

  void share(int64_t tasks, const void* task, Call call) const;

  int count_;
};

}  // namespace ringlet::cpu
