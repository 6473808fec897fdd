// What the labs' checks are written with. grade.py runs each check in a process of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/errors.h"
#include "kernels/view.h"

namespace ringlet::lab {

// Each lab defines this, with the names that its lab.json lists. A check fails by throwing.
using Checks = std::map<std::string, std::function<void()>>;
Checks checks();

template <class... Values>
void require(bool holds, fmt::format_string<Values...> message, Values&&... values) {
  if (!holds) throw failure(message, std::forward<Values>(values)...);
}

// A whole number from `least` to `most` that depends on `seed` and on the instructor's secret, as random arrays do.
int secret_number(unsigned seed, int least, int most);

// Floats on the host, with rows padded as kernels expect them. NaN lies on both sides, so that a stray access shows.
class Array {
 public:
  using Shape = std::vector<int64_t>;

  static Array unwritten(Shape shape) { return Array(std::move(shape)); }  // NaN, in the padding too.
  static Array zeros(Shape shape);
  static Array of(const std::vector<float>& values);
  static Array random(Shape shape, unsigned seed);     // Whole numbers from -4 to 4, so that sums are exact.
  static Array fractions(Shape shape, unsigned seed);  // From 0 to 100, so that the order of a sum shows.

  const Shape& shape() const { return shape_; }
  int64_t size() const { return rows_ * cols_; }
  View view() { return {&memory_[kMargin], DType::f32, rows_, cols_, pitch_of(cols_)}; }

  // Elements count in row-major order, without the padding.
  float& operator[](int64_t element) { return memory_[place(element)]; }
  float operator[](int64_t element) const { return memory_[place(element)]; }

  // Throws unless every error is at most tolerance (1 + |expected|), the padding is zero and the margins are untouched.
  void require_equal(const std::string& name, const Array& expected, double tolerance = 0) const;

 private:
  static constexpr int64_t kMargin = 1024;

  explicit Array(Shape shape);
  int64_t place(int64_t element) const { return kMargin + element / cols_ * pitch_of(cols_) + element % cols_; }
  std::string subscript(int64_t element) const;  // "[2, 0, 5]"

  Shape shape_;
  int64_t rows_ = 1;
  int64_t cols_;
  std::vector<float> memory_;
};

void require_equal(const std::string& name, double got, double expected, double tolerance = 0);

}  // namespace ringlet::lab
