#pragma once

#include <gmock/gmock.h>

#include <random>

#include "engine/op.h"
#include "ops/layers.h"

namespace ringlet {

inline std::vector<float> random_values(int64_t count, uint32_t seed) {
  std::mt19937 generator(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(generator() >> 8) * 0x1p-23F - 1;
  return values;
}

inline Tensor random_tensor(const Context& cx, const Shape& shape, uint32_t seed) {
  const Tensor tensor = cx.empty(shape);
  tensor.upload(random_values(element_count(shape), seed));
  return tensor;
}

inline Tensor labels_of(const Context& cx, const std::vector<int32_t>& values) {
  const Tensor labels = cx.empty({std::ssize(values), 1}, DType::i32);
  labels.upload(values);
  return labels;
}

// Matches a function that throws an Error with this in its message.
inline auto fails_with(const std::string& words) { return testing::ThrowsMessage<Error>(testing::HasSubstr(words)); }

// A network with a residual branch, a layer used twice, a layer never used, and state that is not trained.
struct OddNet : Module {
  Conv2d conv{this, "conv", {.in = 2, .out = 5, .kernel = 3, .pad = 1, .act = Act::relu, .pool = {2}}};
  Linear unused{this, "unused", {.in = {3}, .out = 3}};
  Conv2d shared{this, "shared", {.in = 5, .out = 5, .kernel = 1}};
  Parameter offset{this, "offset", {.shape = {5}, .centre = 0.25F, .trained = false}};
  Linear logits{this, "logits", {.in = {3, 3, 5}, .out = 7}};

  Tensor forward(Context& cx, Tensor x) override {  // [N, 6, 6, 2]
    x = add_bias(cx, conv(cx, x), offset.value);
    x = add(cx, x, shared(cx, relu(cx, shared(cx, x))));
    return logits(cx, dropout(cx, x, 0.3F));
  }
};

}  // namespace ringlet
