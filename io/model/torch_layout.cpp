#include "io/model/torch_layout.h"

namespace ringlet {
namespace {

// Transposes each of the rows x cols matrices that lie one after another in `values`.
std::vector<float> transpose_each(const std::vector<float>& values, int64_t rows, int64_t cols) {
  std::vector<float> transposed(values.size());
  for (int64_t first = 0; first < std::ssize(values); first += rows * cols) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < cols; ++j) transposed[first + j * rows + i] = values[first + i * cols + j];
    }
  }
  return transposed;
}

}  // namespace

Shape channels_first(const Shape& shape) {
  return shape.size() == 4 ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape;
}

std::vector<float> to_channels_first(const std::vector<float>& values, const Shape& shape) {
  return shape.size() == 4 ? transpose_each(values, shape[1] * shape[2], shape[3]) : values;
}

std::vector<float> to_channels_last(const std::vector<float>& values, const Shape& shape) {
  return shape.size() == 4 ? transpose_each(values, shape[3], shape[1] * shape[2]) : values;
}

}  // namespace ringlet
