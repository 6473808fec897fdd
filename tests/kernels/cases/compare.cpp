#include "tests/kernels/cases/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ringlet::cases {
namespace {

bool is_poison(const Bytes& bytes, DType type, int64_t index) {
  const auto first = bytes.begin() + index * size_of(type);
  return std::count(first, first + size_of(type), kPoison) == size_of(type);
}

// The padding of a pool's winners, the only output in bytes, is unspecified.
int64_t specified_cols(const View& shape) { return shape.type == DType::u8 ? shape.cols : shape.pitch; }

// Two results within the tolerance of each other may lie on either side of a point where rounding to bf16 turns, and
// each then moves away by up to half a step. Results that are to be equal round equally.
double allowed_error(const Operand& operand, double want, double got) {
  if (operand.shape.type != DType::bf16 || operand.tolerance == 0) return operand.tolerance;
  constexpr int kFractionBits = 7;
  const auto half_step = [](double value) {
    return std::isnormal(value) ? std::ldexp(0.5, std::ilogb(value) - kFractionBits) : 0;
  };
  return operand.tolerance + half_step(want) + half_step(got);
}

std::string matrix_difference(const Operand& operand, bool makes_nan, const Bytes& expected, const Bytes& actual) {
  const View& shape = operand.shape;
  for (int64_t row = 0; row < shape.rows; ++row) {
    for (int64_t col = 0; col < specified_cols(shape); ++col) {
      const int64_t index = row * shape.pitch + col;
      const bool padding = col >= shape.cols;
      const double want = padding ? 0 : element(expected, shape.type, index);
      const double got = element(actual, shape.type, index);
      if (got == want || (!padding && std::abs(got - want) <= allowed_error(operand, want, got))) continue;
      if (makes_nan && std::isnan(want) && std::isnan(got) && !is_poison(actual, shape.type, index)) continue;
      return fmt::format("{}[{}, {}]{} is {:.9g}, not {:.9g} (tolerance {:.2g})", operand.name, row, col,
                         padding ? ", which is padding," : "", got, want, allowed_error(operand, want, got));
    }
  }
  return {};
}

std::string metrics_difference(const Operand& operand, const Bytes& expected, const Bytes& actual) {
  const auto& want = *reinterpret_cast<const Metrics*>(expected.data());
  const auto& got = *reinterpret_cast<const Metrics*>(actual.data());
  const bool close = got.loss == want.loss || std::abs(got.loss - want.loss) <= operand.tolerance;
  if (close && got.correct == want.correct && got.count == want.count && got.diverged_at == want.diverged_at) return {};
  return fmt::format("metrics are {{{}, {}, {}, {}}}, not {{{}, {}, {}, {}}}", got.loss, got.correct, got.count,
                     got.diverged_at, want.loss, want.correct, want.count, want.diverged_at);
}

}  // namespace

std::string difference(const Case& test, const Contents& expected, const Contents& actual) {
  for (const Operand& operand : test.operands) {
    const Bytes& want = expected.at(operand.name);
    const Bytes& got = actual.at(operand.name);
    std::string found;
    if (operand.mode == Write::skip) {
      if (std::memcmp(got.data(), want.data(), want.size()) != 0) found = "the input " + operand.name + " was changed";
    } else if (operand.is_metrics) {
      found = metrics_difference(operand, want, got);
    } else {
      found = matrix_difference(operand, test.makes_nan, want, got);
    }
    if (!found.empty()) return test.name() + ": " + found;
  }
  return {};
}

std::string bit_difference(const Case& test, const Contents& first, const Contents& second) {
  for (const Operand& operand : test.operands) {
    const View& shape = operand.shape;
    const std::byte* one = first.at(operand.name).data();
    const std::byte* other = second.at(operand.name).data();
    for (int64_t row = 0; row < shape.rows; ++row) {
      const int64_t offset = row * shape.pitch * size_of(shape.type);
      if (std::memcmp(one + offset, other + offset, specified_cols(shape) * size_of(shape.type)) != 0) {
        return fmt::format("{}: row {} of {} differs between two runs", test.name(), row, operand.name);
      }
    }
  }
  return {};
}

}  // namespace ringlet::cases
