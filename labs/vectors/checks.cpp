// This is compiled for this machine's own vectors, and has a stand-in for the threads.
#include <algorithm>
#include <numeric>
#include <random>

#include "kernels/cpu/families.h"
#include "kernels/cpu/simd.h"
#include "labs/check.h"

namespace ringlet {
namespace {

int64_t tasks_run = 0;

}  // namespace

// The tasks run one by one, but in another order every time, as on threads.
void cpu::Threads::share(int64_t tasks, const void* task, Call call) const {
  static std::mt19937 bits;
  std::vector<int64_t> order(tasks);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, bits);
  for (const int64_t i : order) call(task, i, static_cast<int>(bits() % count()));
  tasks_run += tasks;
}

std::unique_ptr<ElementwiseKernels> cpu::elementwise_kernels(Threads /*threads*/) { return nullptr; }

namespace lab {
namespace {

using namespace HWY_NAMESPACE;

// Returns the number of calls of the body.
int64_t check_for_vectors(int64_t count) {
  std::vector<int> visits(count);
  int64_t calls = 0;
  for_vectors(count, [&](auto tag, int64_t i) {
    const int64_t end = i + Lanes(tag);
    require(i >= 0 && end <= count, "a vector from element {} up to {}, of {}", i, end, count);
    for (int64_t element = i; element < end; ++element) ++visits[element];
    ++calls;
  });
  for (int64_t i = 0; i < count; ++i)
    require(visits[i] == 1, "element {} of {} was visited {} times", i, count, visits[i]);
  return calls;
}

int64_t check_sum_vectors(int64_t count) {
  Array values = Array::random({count + 1}, 1);
  double expected = 0;
  for (int64_t i = 0; i < count; ++i) expected += values[i] += 5;
  int64_t calls = 0;
  const float sum = sum_vectors(count, [&](auto tag, int64_t i) {
    const int64_t end = i + Lanes(tag);
    require(i >= 0 && end <= count, "a vector from element {} up to {}, of {}", i, end, count);
    ++calls;
    return LoadU(tag, &values[i]);
  });
  require_equal(fmt::format("the sum of {} elements", count), sum, expected);
  return calls;
}

void check_any_count() {
  for (int64_t count = 3 * kLanes; count >= 0; --count) {
    check_for_vectors(count);
    check_sum_vectors(count);
  }
}

void check_width() {
  constexpr int64_t kCount = 101 * kLanes - 1;
  const int64_t calls = std::max(check_for_vectors(kCount), check_sum_vectors(kCount));
  require(calls < 100 + kLanes, "{} calls for {} elements, where a vector holds {}", calls, kCount, kLanes);
}

float sum_squares(Array& x, int threads, Write mode = Write::overwrite) {
  const View flat = x.view().range(0, x.size());
  const auto kernels = cpu::reduce_kernels(cpu::Threads(threads));
  const int64_t floats = kernels->workspace_bytes(flat) / size_of(DType::f32);
  Array workspace = Array::unwritten({floats});
  Array total = Array::of({100});
  kernels->sum_squares(flat, {total.view(), mode}, workspace.view().data);
  return total[0];
}

double exact_squares(const Array& x) {
  double sum = 0;
  for (int64_t i = 0; i < x.size(); ++i) sum += double{x[i]} * x[i];
  return sum;
}

void check_sum_squares() {
  for (const int count : {8192, 5, 4097, 50'001}) {
    Array x = Array::random({count}, 1);
    require_equal(fmt::format("the sum of {} squares", count), sum_squares(x, 4), exact_squares(x));
    require_equal("100 plus the sum, in a slot that accumulates", sum_squares(x, 4, Write::accumulate),
                  100 + exact_squares(x));
  }
}

void check_same_bits() {
  Array x = Array::fractions({1 << 20}, 1);
  const float alone = sum_squares(x, 1);
  require_equal("the sum of the squares", alone, exact_squares(x), 1e-3);
  for (int threads = 1; threads <= 12; ++threads) {
    const float shared = sum_squares(x, threads);
    require(shared == alone, "one thread gave {}, and another run on {} gave {}", alone, threads, shared);
  }
}

void check_tasks() {
  constexpr int kCount = 1 << 18;
  Array x = Array::random({kCount}, 1);
  require_equal("the sum of the squares", sum_squares(x, 8), exact_squares(x));
  require(tasks_run >= 16 && tasks_run <= 256, "expected from 16 to 256 tasks for {} elements, got {}", kCount,
          tasks_run);
}

}  // namespace

Checks checks() {
  return {{"for_vectors", [] { check_for_vectors(4 * kLanes); }},
          {"sum_vectors", [] { check_sum_vectors(4 * kLanes); }},
          {"any_count", check_any_count},
          {"sum_squares", check_sum_squares},
          {"same_bits", check_same_bits},
          {"width", check_width},
          {"tasks", check_tasks}};
}

}  // namespace lab
}  // namespace ringlet
