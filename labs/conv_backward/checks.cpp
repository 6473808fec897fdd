// The expected gradients are finite differences of the forward pass.
#include "kernels/backend.h"
#include "labs/check.h"

namespace ringlet::lab {
namespace {

constexpr Conv kPlain{.in = {2, 5, 5, 2}, .filters = 3, .window = {.size = 3}};
constexpr Conv kPadded{.in = {1, 4, 4, 2}, .filters = 2, .window = {.size = 3, .pad = 1}};
constexpr Conv kStrided{.in = {1, 8, 8, 2}, .filters = 2, .window = {.size = 3, .stride = 2}};
constexpr Conv kOblong{.in = {2, 6, 7, 1}, .filters = 2, .window = {.size = {4, 2}, .stride = {2, 3}, .pad = {2, 1}}};
constexpr Conv kWide{.in = {1, 3, 3, 5}, .filters = 6, .window = {.size = 2}};  // Its rows are padded.

Array random_images(const Images& shape, unsigned seed) {
  return Array::random({shape.n, shape.h, shape.w, shape.c}, seed);
}

// One convolution, whose loss is the sum of y dy.
struct Layer {
  Conv conv;
  std::shared_ptr<Backend> backend = make_reference_backend();
  Array x = random_images(conv.in, 1);
  Array w = random_images(conv.weights(), 2);
  Array dy = random_images(conv.out(), 3);
  Array y = Array::unwritten(dy.shape());
  Array saved = Array::unwritten({backend->conv().bytes(conv).saved});
  Array workspace = Array::unwritten({backend->conv().bytes(conv).workspace});

  ConvViews views() { return {.x = x.view(), .w = w.view(), .y = y.view(), .saved = saved.view().data}; }

  float loss() {
    backend->conv().forward(conv, views(), workspace.view().data);
    float sum = 0;
    for (int64_t i = 0; i < y.size(); ++i) sum += y[i] * dy[i];
    return sum;
  }

  // The loss is linear in x and in w, so a step of 1 gives the slope exactly.
  Array slopes(Array& input) {
    Array slopes = Array::zeros(input.shape());
    const float before = loss();
    for (int64_t i = 0; i < input.size(); ++i) {
      input[i] += 1;
      slopes[i] = loss() - before;
      input[i] -= 1;
    }
    return slopes;
  }

  void backward(Slot dx, Slot dw) {
    const auto [size, stride, pad] = conv.window;
    fmt::print("x is [{}, {}, {}, {}]; {} filters of {} x {}, stride {} x {}, pad {} x {}\n", conv.in.n, conv.in.h,
               conv.in.w, conv.in.c, conv.filters, size.h, size.w, stride.h, stride.w, pad.h, pad.w);
    loss();
    backend->conv().backward(conv, views(), {.dy = dy.view(), .dx = dx, .dw = dw}, workspace.view().data);
  }
};

enum class Of { x, w };

// It asks for both gradients, since skipping one is the business of another check.
void check_gradient(Of input, const Conv& conv) {
  Layer layer{conv};
  Array dx = Array::unwritten(layer.x.shape());
  Array dw = Array::unwritten(layer.w.shape());
  layer.backward(overwrite(dx.view()), overwrite(dw.view()));
  if (input == Of::x) dx.require_equal("dx", layer.slopes(layer.x));
  if (input == Of::w) dw.require_equal("dw", layer.slopes(layer.w));
}

void check_slots() {
  Layer layer{kWide};
  Array dx = Array::unwritten(layer.x.shape());
  Array dw = Array::unwritten(layer.w.shape());
  layer.backward(overwrite(dx.view()), {});
  layer.backward({}, overwrite(dw.view()));
  layer.backward(accumulate(dx.view()), accumulate(dw.view()));

  for (int64_t i = 0; i < layer.dy.size(); ++i) layer.dy[i] *= 2;
  dx.require_equal("overwritten and then accumulated, dx", layer.slopes(layer.x));
  dw.require_equal("overwritten and then accumulated, dw", layer.slopes(layer.w));
}

}  // namespace

Checks checks() {
  return {{"dx_plain", [] { check_gradient(Of::x, kPlain); }},
          {"dx_padding", [] { check_gradient(Of::x, kPadded); }},
          {"dx_stride", [] { check_gradient(Of::x, kStrided); }},
          {"dx_oblong", [] { check_gradient(Of::x, kOblong); }},
          {"dw_plain", [] { check_gradient(Of::w, kPlain); }},
          {"dw_padding", [] { check_gradient(Of::w, kPadded); }},
          {"dw_stride", [] { check_gradient(Of::w, kStrided); }},
          {"dw_oblong", [] { check_gradient(Of::w, kOblong); }},
          {"slots", check_slots}};
}

}  // namespace ringlet::lab
