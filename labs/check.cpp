#include "labs/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>

namespace ringlet::lab {
namespace {

bool is_close(double got, double expected, double tolerance) {
  return std::abs(got - expected) <= tolerance * (1 + std::abs(expected));
}

// grade.py sets these.
std::string setting(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

std::mt19937 bits_for(unsigned seed) {
  const std::string text = fmt::format("{} {}", seed, setting("LAB_SEED"));
  std::seed_seq sequence(text.begin(), text.end());
  return std::mt19937(sequence);
}

}  // namespace

int secret_number(unsigned seed, int least, int most) { return least + bits_for(seed)() % (most - least + 1); }

Array::Array(Shape shape) : shape_(std::move(shape)), cols_(shape_.back()) {
  for (size_t axis = 0; axis + 1 < shape_.size(); ++axis) rows_ *= shape_[axis];
  memory_.assign(rows_ * pitch_of(cols_) + 2 * kMargin, std::numeric_limits<float>::quiet_NaN());
}

Array Array::zeros(Shape shape) {
  Array array(std::move(shape));
  std::fill_n(array.view().row(), array.view().stored(), 0.0F);
  return array;
}

Array Array::of(const std::vector<float>& values) {
  Array array = zeros({std::ssize(values)});
  std::ranges::copy(values, array.view().row());
  return array;
}

Array Array::random(Shape shape, unsigned seed) {
  Array array = zeros(std::move(shape));
  std::mt19937 bits = bits_for(seed);
  for (int64_t i = 0; i < array.size(); ++i) array[i] = static_cast<float>(bits() % 9) - 4;
  return array;
}

Array Array::fractions(Shape shape, unsigned seed) {
  Array array = zeros(std::move(shape));
  std::mt19937 bits = bits_for(seed);
  for (int64_t i = 0; i < array.size(); ++i) array[i] = static_cast<float>(bits() % 100'000) / 997;
  return array;
}

std::string Array::subscript(int64_t element) const {
  std::string text = "]";
  for (size_t axis = shape_.size(); axis-- > 0; element /= shape_[axis]) {
    text.insert(0, fmt::format("{}{}", axis == 0 ? "[" : ", ", element % shape_[axis]));
  }
  return text;
}

void Array::require_equal(const std::string& name, const Array& expected, double tolerance) const {
  const auto is_nan = [](float value) { return std::isnan(value); };
  require(std::all_of(memory_.begin(), memory_.begin() + kMargin, is_nan), "{}: a write before its start", name);
  require(std::all_of(memory_.end() - kMargin, memory_.end(), is_nan), "{}: a write past its end", name);

  std::vector<int64_t> wrong;
  for (int64_t i = 0; i < size(); ++i) {
    if (!is_close((*this)[i], expected[i], tolerance)) wrong.push_back(i);
  }
  if (!wrong.empty()) {
    const float got = (*this)[wrong.front()];
    throw failure("{}{}: expected {}, got {}{}; {} of {} elements are wrong", name, subscript(wrong.front()),
                  expected[wrong.front()], got, is_nan(got) ? " (as is whatever was never written)" : "", wrong.size(),
                  size());
  }
  for (int64_t row = 0; row < rows_; ++row) {
    for (int64_t col = cols_; col < pitch_of(cols_); ++col) {
      const float padding = memory_[place(row * cols_) + col];
      require(padding == 0, "{}: expected 0 in the padding after row {}, got {}", name, row, padding);
    }
  }
}

void require_equal(const std::string& name, double got, double expected, double tolerance) {
  require(is_close(got, expected, tolerance), "{}: expected {:.7g}, got {:.7g}", name, expected, got);
}

}  // namespace ringlet::lab

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);  // What a student prints should survive a crash.
  try {
    const ringlet::lab::Checks checks = ringlet::lab::checks();
    ringlet::lab::require(argc == 2 && checks.contains(argv[1]), "give the name of one check in lab.json");
    checks.at(argv[1])();
  } catch (const std::bad_function_call&) {
    std::fputs("an empty std::function was called, such as a hook that is not set\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  std::fprintf(stderr, "check passed%s\n", ringlet::lab::setting("LAB_TOKEN").c_str());
}
