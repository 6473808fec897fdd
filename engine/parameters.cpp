#include "engine/parameters.h"

#include <algorithm>
#include <utility>

#include "engine/errors.h"
#include "kernels/backend.h"
#include "kernels/random.h"

namespace ringlet {
namespace {

int64_t room_for(const Parameter& parameter) {
  return round_up(stored_count(parameter.spec.shape), kAlignment / size_of(DType::bf16));
}

void initialize(const Parameter& parameter, uint32_t index, uint64_t seed) {
  assign(parameter, [&](int64_t first, const Shape& shape) {
    std::vector<float> values(element_count(shape));
    if (!parameter.spec.values.empty()) {
      std::copy_n(&parameter.spec.values[first], values.size(), values.begin());
      return values;
    }
    RandomWords words{};
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t element = first + i;
      if (i == 0 || element % 4 == 0)
        words = random_words(seed, {{static_cast<uint32_t>(element / 4), index, kWeightStream, 0}});
      values[i] = parameter.spec.centre + parameter.spec.spread * (2 * unit_interval(words[element % 4]) - 1);
    }
    return values;
  });
}

}  // namespace

Parameters::Parameters(Context& cx, Module& module, Options options) : pool_(cx.pool()) {
  const auto is_flat = [&](const Parameter* one) { return cx.has_tape() && one->role() == Parameter::Role::trained; };
  int64_t end = 0;
  for (const Parameter* parameter : module.parameters()) end += is_flat(parameter) ? room_for(*parameter) : 0;
  if (cx.has_tape()) {
    if (end == 0) throw bad_input("the model has no parameters to train");
    weights_ = cx.zeros({round_up(end, options.shards * kSliceAlignment)});
    gradients_ = cx.zeros(weights_.shape(), DType::f32);
  }

  for (Parameter* parameter : module.parameters()) {
    const Shape& shape = parameter->spec.shape;
    Tensor& value = parameter->value;
    if (is_flat(parameter)) {
      const Span range{end - room_for(*parameter), end};
      end = range.begin;
      value = parameter->exact = weights_.detached_part(range.begin, shape);
      value.gradient =
          std::make_shared<Gradient>(Gradient{.shape = shape, .value = gradients_.detached_part(range.begin, shape)});
      placed_.insert(placed_.begin(), {parameter, value.gradient, range});
    } else {
      value = parameter->exact = cx.empty(shape, DType::f32);
      if (pool_.storage() != DType::f32 && parameter->role() != Parameter::Role::statistic) value = cx.empty(shape);
    }
    value.name = parameter->name;
  }
  if (cx.has_tape()) allocate_exact();
  uint32_t index = 0;
  for (const Parameter* parameter : module.parameters()) initialize(*parameter, index++, options.seed);
}

// From a pool of its own, since a pool gives nothing back to the device while it lives.
void Parameters::allocate_exact() {
  if (weights_.type() == DType::f32) return;
  const std::shared_ptr<Backend> backend(pool_.shared_from_this(), &pool_.backend());
  exact_ = Tensor(*std::make_shared<Pool>(backend), weights_.shape(), DType::f32);
  backend->zero(exact_.view());
  for (const auto& [parameter, gradient, range] : placed_)
    parameter->exact = exact_.detached_part(range.begin, parameter->spec.shape);
}

Tensor Parameters::take_exact() {
  for (const Placed& placed : placed_) placed.parameter->exact = {};
  return std::exchange(exact_, {});
}

void assign(const Parameter& parameter, const std::function<std::vector<float>(int64_t, const Shape&)>& values) {
  const Tensor& exact = parameter.exact;
  if (!exact) throw bad_input("\"{}\" has no f32 values here: load before making the optimizer", parameter.name);
  for_each_piece(exact, [&](const Tensor& piece, int64_t first) { piece.upload(values(first, piece.shape())); });
  if (exact.type() != parameter.value.type())
    exact.backend().elementwise().convert(exact.view(), parameter.value.view());
}

void for_each_piece(const Tensor& tensor, const std::function<void(const Tensor&, int64_t)>& visit) {
  constexpr int64_t kPieceElements = 1 << 19;
  if (tensor.shape().size() == 1) return visit(tensor, 0);

  const int64_t rows = tensor.size(0);
  const int64_t row_elements = element_count(tensor.shape()) / rows;
  const int64_t row_stored = stored_count(tensor.shape()) / rows;
  const int64_t rows_at_once = ceil_div(kPieceElements, row_stored);
  for (int64_t row = 0; row < rows; row += rows_at_once) {
    Shape shape = tensor.shape();
    shape[0] = std::min(rows_at_once, rows - row);
    visit(tensor.detached_part(row * row_stored, shape), row * row_elements);
  }
}

}  // namespace ringlet
