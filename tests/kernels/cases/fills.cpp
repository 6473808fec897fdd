#include "tests/kernels/cases/fills.h"

#include <limits>
#include <span>
#include <utility>

#include "kernels/bf16.h"

namespace ringlet::cases {
namespace {

void store(const View& view, int64_t row, int64_t col, double value) {
  switch (view.type) {
    case DType::f32: view.row<float>(row)[col] = static_cast<float>(value); break;
    case DType::i32: view.row<int32_t>(row)[col] = static_cast<int32_t>(value); break;
    case DType::u8: view.row<uint8_t>(row)[col] = static_cast<uint8_t>(value); break;
    case DType::bf16: view.row<uint16_t>(row)[col] = to_bf16(static_cast<float>(value)); break;
  }
}

// Element i, counted without padding, is value(dice, i).
template <class Value>
Fill each_element(Value value) {
  return [value = std::move(value)](View view, Dice& dice) {
    Bytes bytes(view.bytes());
    view.data = bytes.data();
    for (int64_t row = 0; row < view.rows; ++row) {
      for (int64_t col = 0; col < view.cols; ++col) store(view, row, col, value(dice, row * view.cols + col));
    }
    return bytes;
  };
}

}  // namespace

Fill uniform(float low, float high) {
  return each_element([=](Dice& dice, int64_t /*index*/) { return low + (high - low) * dice.fraction(); });
}

Fill integers(int64_t low, int64_t high) {
  return each_element([=](Dice& dice, int64_t /*index*/) { return dice.between(low, high); });
}

Fill listed(std::vector<double> values) {
  return each_element([values = std::move(values)](Dice& /*dice*/, int64_t index) { return values.at(index); });
}

Fill quarters() {
  return each_element([](Dice& dice, int64_t /*index*/) { return static_cast<double>(dice.between(-4, 4)) / 4; });
}

Fill special_values() {
  constexpr float kInf = std::numeric_limits<float>::infinity();
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  // Enough -inf that it sometimes fills a pooling window.
  return each_element([](Dice& dice, int64_t /*index*/) {
    return dice.one_of({-kInf, -kInf, -kInf, -kInf, -kInf, -1.0F, -0.0F, 0.0F, 1.0F, 1.0F, kInf, kNan});
  });
}

Fill with_gaps() {
  return each_element([](Dice& dice, int64_t /*index*/) {
    return dice.between(0, 3) == 0 ? std::numeric_limits<float>::quiet_NaN() : 2 * dice.fraction() - 1;
  });
}

Fill cut_to_tf32(Fill fill) {
  constexpr uint32_t kTf32Bits = 0xFFFFE000;  // The sign, the exponent and 10 bits of fraction.
  return [fill = std::move(fill)](const View& shape, Dice& dice) {
    Bytes bytes = fill(shape, dice);
    for (uint32_t& bits : std::span(reinterpret_cast<uint32_t*>(bytes.data()), shape.stored())) bits &= kTf32Bits;
    return bytes;
  };
}

double element(const Bytes& bytes, DType type, int64_t index) {
  switch (type) {
    case DType::f32: return reinterpret_cast<const float*>(bytes.data())[index];
    case DType::i32: return reinterpret_cast<const int32_t*>(bytes.data())[index];
    case DType::u8: return std::to_integer<int>(bytes[index]);
    case DType::bf16: break;
  }
  return from_bf16(reinterpret_cast<const uint16_t*>(bytes.data())[index]);
}

}  // namespace ringlet::cases
