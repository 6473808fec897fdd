// Cases for the kernels that pass over a matrix once: element by element, or to sum it.
#include "tests/kernels/cases/operands.h"

namespace ringlet::cases {
namespace {

auto reduction_scratch(View shape) {
  return [=](const Backend& backend) { return ConvBytes{.workspace = backend.reduction_bytes(shape)}; };
}

// The operands that both directions of the loss have.
Case cross_entropy(const std::string& kernel, View logits, const LossOptions& options) {
  const View labels = as(DType::i32, matrix(logits.rows, 1));
  // Other ranks hold three more samples of the global batch.
  const StepState state{.step = 7, .samples = logits.rows + 3};
  return {
      .kernel = kernel,
      .detail = text(logits) + text_if(options.masked, "masked") +
                text_if(options.spread != LossOptions{}.spread, fmt::format("spread {}", options.spread)),
      .operands = {input("logits", logits, uniform(-options.spread, options.spread)),
                   input("labels", labels, integers(options.masked ? kNoLabel : 0, logits.cols - 1)),
                   struct_input("state", state)},
      .traffic = logits.bytes() + labels.bytes(),
      .fixed_traffic = labels.bytes(),
  };
}

CrossEntropy batch_of(const Arguments& args) {
  return {args["logits"], args["labels"], args.pointer<StepState>("state")};
}

// A logit less the largest is rounded at the size of the logits.
double loss_tolerance(const LossOptions& options) { return kFewRoundings * (1 + options.spread); }

}  // namespace

Case copy(View shape) {
  return {
      .kernel = "copy",
      .detail = text(shape),
      .operands = {input("from", shape), output("to", shape, kExact)},
      .call = [](Backend& backend, const Arguments& args) { backend.copy(args["from"], args["to"]); },
      .traffic = 2 * shape.bytes(),
  };
}

Case zero(View shape) {
  return {
      .kernel = "zero",
      .detail = text(shape),
      .operands = {output("view", shape, kExact)},
      .call = [](Backend& backend, const Arguments& args) { backend.zero(args["view"]); },
      .traffic = shape.bytes(),
  };
}

Case convert(View shape, DType to) {
  const View x = as(to == DType::f32 ? DType::bf16 : DType::f32, shape);
  const View y = as(to, shape);
  return {
      .kernel = "convert",
      .detail = text(shape) + (to == DType::f32 ? " to f32" : " to bf16"),
      .operands = {always_f32(input("x", x)), always_f32(output("y", y, kExact))},
      .call = [](Backend& backend, const Arguments& args) { backend.convert(args["x"], args["y"]); },
      .traffic = x.bytes() + y.bytes(),
      .fixed_traffic = x.bytes() + y.bytes(),
  };
}

Case add(View shape) {
  return {
      .kernel = "add",
      .detail = text(shape),
      .operands = {input("a", shape), input("b", shape), output("sum", shape, kExact)},
      .call = [](Backend& backend, const Arguments& args) { backend.add(args["a"], args["b"], args["sum"]); },
      .traffic = 3 * shape.bytes(),
  };
}

Case bias_act(View shape, bool bias, Act act) {
  Case test{
      .kernel = "bias_act",
      .detail = text(shape) + text_if(bias, "bias") + text(act),
      .operands = {input("x", shape), output("y", shape, kExact)},
      .call = [=](Backend& backend,
                  const Arguments& args) { backend.bias_act(args["x"], args["bias"], act, args["y"]); },
      .traffic = 2 * shape.bytes(),
  };
  if (bias) test.operands.push_back(input("bias", matrix(1, shape.cols)));
  return test;
}

Case relu_backward(View shape, Write mode) {
  return {
      .kernel = "relu_backward",
      .detail = text(shape) + text(mode),
      .operands = {input("y", shape, quarters()), input("dy", shape), output("dx", shape, kExact, mode)},
      .call = [](Backend& backend,
                 const Arguments& args) { backend.relu_backward(args["y"], args["dy"], args.slot("dx")); },
      .traffic = 3 * shape.bytes(),
  };
}

Case dropout(View shape, const Dropout& dropout, const StepState& state, Write mode) {
  return {
      .kernel = "dropout",
      .detail = fmt::format("{} in {} samples rate {}", text(shape), dropout.samples, dropout.rate) + text(mode),
      .operands = {struct_input("state", state), input("x", shape),
                   output("y", shape, kFewRoundings / (1 - dropout.rate), mode)},
      .call =
          [=](Backend& backend, const Arguments& args) {
            backend.dropout(dropout, args.pointer<StepState>("state"), args["x"], args.slot("y"));
          },
      .traffic = 2 * shape.bytes(),
  };
}

Case column_sums(View shape, Write mode) {
  return {
      .kernel = "column_sums",
      .detail = text(shape) + text(mode),
      .operands = {input("x", shape),
                   always_f32(output("sums", matrix(1, shape.cols), sum_tolerance(shape.rows), mode))},
      .scratch = reduction_scratch(shape),
      .call = [](Backend& backend,
                 const Arguments& args) { backend.column_sums(args["x"], args.slot("sums"), args.workspace); },
      .traffic = shape.bytes(),
  };
}

Case sum_squares(View shape, Write mode) {
  const double tolerance = kFewRoundings * static_cast<double>(shape.rows * shape.cols);  // Nothing cancels.
  return {
      .kernel = "sum_squares",
      .detail = text(shape) + text(mode),
      .operands = {input("x", shape), always_f32(output("sum", matrix(1, 1), tolerance, mode))},
      .scratch = reduction_scratch(shape),
      .call = [](Backend& backend,
                 const Arguments& args) { backend.sum_squares(args["x"], args.slot("sum"), args.workspace); },
      .traffic = shape.bytes(),
  };
}

Case cross_entropy_forward(View logits, const LossOptions& options) {
  Case test = cross_entropy("cross_entropy_forward", logits, options);
  test.operands.push_back(always_f32(output("loss", matrix(1, 1), loss_tolerance(options))));
  Operand metrics = struct_input("metrics", Metrics{.loss = 2.5, .correct = 3, .count = 5});
  metrics.mode = Write::accumulate;
  metrics.tolerance = loss_tolerance(options) * static_cast<double>(logits.rows);
  metrics.is_metrics = true;
  test.operands.push_back(metrics);
  test.scratch = reduction_scratch(logits);
  test.call = [](Backend& backend, const Arguments& args) {
    backend.cross_entropy_forward(batch_of(args), args["loss"], args.pointer<Metrics>("metrics"), args.workspace);
  };
  return test;
}

Case cross_entropy_backward(View logits, const LossOptions& options) {
  Case test = cross_entropy("cross_entropy_backward", logits, options);
  test.detail += text(options.mode);
  // The kernel divides by the number of samples; this brings its results back to about 1.
  const auto rows = static_cast<float>(logits.rows);
  test.operands.push_back(always_f32(input("dloss", matrix(1, 1), uniform(rows / 2, rows))));
  test.operands.push_back(output("dlogits", logits, loss_tolerance(options), options.mode));
  test.call = [](Backend& backend, const Arguments& args) {
    backend.cross_entropy_backward(batch_of(args), args["dloss"], args.slot("dlogits"));
  };
  test.traffic += logits.bytes();
  return test;
}

}  // namespace ringlet::cases
