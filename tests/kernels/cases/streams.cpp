// Cases for the kernels that pass over a matrix once: element by element, or to sum it.
#include "tests/kernels/cases/operands.h"

namespace ringlet::cases {
namespace {

auto reduction_scratch(View shape) {
  return [=](const Backend& backend) { return ConvBytes{.workspace = backend.reduce().workspace_bytes(shape)}; };
}

// Other ranks hold three more samples of the global batch.
Operand loss_state(int64_t rows) { return struct_input("state", StepState{.step = 7, .samples = rows + 3}); }

// A loss's backward pass divides by the number of samples; this brings its results back to about 1.
Operand dloss_for(int64_t rows) {
  const auto most = static_cast<float>(rows);
  return always_f32(input("dloss", matrix(1, 1), uniform(most / 2, most)));
}

void add_loss_results(Case& test, int64_t rows, double tolerance) {
  test.operands.push_back(always_f32(output("loss", matrix(1, 1), tolerance)));
  Operand metrics = struct_input("metrics", Metrics{.loss = 2.5, .correct = 3, .count = 5});
  metrics.mode = Write::accumulate;
  metrics.tolerance = tolerance * static_cast<double>(rows);
  metrics.is_metrics = true;
  test.operands.push_back(metrics);
}

// The operands that both directions of the loss have.
Case cross_entropy(const std::string& kernel, View logits, const LossOptions& options) {
  const View labels = as(DType::i32, matrix(logits.rows, 1));
  return {
      .kernel = kernel,
      .detail = text(logits) + text_if(options.masked, "masked") + text_if(options.smoothing > 0, "smoothed") +
                text_if(options.spread != LossOptions{}.spread, fmt::format("spread {}", options.spread)),
      .operands = {input("logits", logits, uniform(-options.spread, options.spread)),
                   input("labels", labels, integers(options.masked ? kNoLabel : 0, logits.cols - 1)),
                   loss_state(logits.rows)},
      .traffic = logits.bytes() + labels.bytes(),
      .fixed_traffic = labels.bytes(),
  };
}

CrossEntropy batch_of(const Arguments& args, const LossOptions& options) {
  return {args["logits"], args["labels"], args.pointer<StepState>("state"), options.smoothing};
}

// A logit less the largest is rounded at the size of the logits.
double loss_tolerance(const LossOptions& options) { return kFewRoundings * (1 + options.spread); }

Case mse(const std::string& kernel, int64_t rows, bool masked) {
  const View column = matrix(rows, 1);
  return {
      .kernel = kernel,
      .detail = text(column) + text_if(masked, "masked"),
      .operands = {input("outputs", column), always_f32(input("targets", column, masked ? with_gaps() : uniform())),
                   loss_state(rows)},
      .traffic = 2 * column.bytes(),
      .fixed_traffic = column.bytes(),
  };
}

Mse errors_of(const Arguments& args) { return {args["outputs"], args["targets"], args.pointer<StepState>("state")}; }

constexpr double kMseTolerance = 4 * kFewRoundings;  // Squared errors and their gradients reach 4.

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
      .call = [](Backend& backend, const Arguments& args) { backend.elementwise().convert(args["x"], args["y"]); },
      .traffic = x.bytes() + y.bytes(),
      .fixed_traffic = x.bytes() + y.bytes(),
  };
}

Case add(View shape) {
  return {
      .kernel = "add",
      .detail = text(shape),
      .operands = {input("a", shape), input("b", shape), output("sum", shape, kExact)},
      .call = [](Backend& backend,
                 const Arguments& args) { backend.elementwise().add(args["a"], args["b"], args["sum"]); },
      .traffic = 3 * shape.bytes(),
  };
}

Case bias_act(View shape, bool bias, Act act) {
  Case test{
      .kernel = "bias_act",
      .detail = text(shape) + text_if(bias, "bias") + text(act),
      .operands = {input("x", shape), output("y", shape, kExact)},
      .call = [=](Backend& backend,
                  const Arguments& args) { backend.elementwise().bias_act(args["x"], args["bias"], act, args["y"]); },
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
      .call =
          [](Backend& backend, const Arguments& args) {
            backend.elementwise().relu_backward(args["y"], args["dy"], args.slot("dx"));
          },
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
            backend.elementwise().dropout(dropout, args.pointer<StepState>("state"), args["x"], args.slot("y"));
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
                 const Arguments& args) { backend.reduce().column_sums(args["x"], args.slot("sums"), args.workspace); },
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
                 const Arguments& args) { backend.reduce().sum_squares(args["x"], args.slot("sum"), args.workspace); },
      .traffic = shape.bytes(),
  };
}

Case cross_entropy_forward(View logits, const LossOptions& options) {
  Case test = cross_entropy("cross_entropy_forward", logits, options);
  add_loss_results(test, logits.rows, loss_tolerance(options));
  test.scratch = [=](const Backend& backend) { return ConvBytes{.workspace = backend.loss().workspace_bytes(logits)}; };
  test.call = [=](Backend& backend, const Arguments& args) {
    backend.loss().cross_entropy_forward(batch_of(args, options), args["loss"], args.pointer<Metrics>("metrics"),
                                         args.workspace);
  };
  return test;
}

Case cross_entropy_backward(View logits, const LossOptions& options) {
  Case test = cross_entropy("cross_entropy_backward", logits, options);
  test.detail += text(options.mode);
  test.operands.push_back(dloss_for(logits.rows));
  test.operands.push_back(output("dlogits", logits, loss_tolerance(options), options.mode));
  test.call = [=](Backend& backend, const Arguments& args) {
    backend.loss().cross_entropy_backward(batch_of(args, options), args["dloss"], args.slot("dlogits"));
  };
  test.traffic += logits.bytes();
  return test;
}

Case mse_forward(int64_t rows, bool masked) {
  Case test = mse("mse_forward", rows, masked);
  add_loss_results(test, rows, kMseTolerance);
  test.call = [](Backend& backend, const Arguments& args) {
    backend.loss().mse_forward(errors_of(args), args["loss"], args.pointer<Metrics>("metrics"));
  };
  return test;
}

Case mse_backward(int64_t rows, bool masked, Write mode) {
  Case test = mse("mse_backward", rows, masked);
  test.detail += text(mode);
  test.operands.push_back(dloss_for(rows));
  test.operands.push_back(output("doutputs", matrix(rows, 1), kMseTolerance, mode));
  test.call = [](Backend& backend, const Arguments& args) {
    backend.loss().mse_backward(errors_of(args), args["dloss"], args.slot("doutputs"));
  };
  test.traffic += matrix(rows, 1).bytes();
  return test;
}

}  // namespace ringlet::cases
