#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/context.h"

namespace ringlet {

using Differentiable = std::function<Tensor(Context&, const std::vector<Tensor>& inputs)>;

// Compares a function's backward pass with finite differences of its forward pass, on inputs of these shapes that are
// random from -1 to 1. Throws an Error that names the first wrong element, and otherwise returns the largest
// difference. Forward runs twice for each element, so keep the shapes small. The back end must store f32.
//
// It also holds the op to the rules: zero padding, which a last dimension such as 10 has, and slots that accumulate or
// are not wanted.
double check_gradient(std::shared_ptr<Backend> backend, const std::vector<Shape>& shapes,
                      const Differentiable& function);

}  // namespace ringlet
