// Cases for batch norm.
#include "tests/kernels/cases/operands.h"

namespace ringlet::cases {
namespace {

Norm norm_of(const Arguments& args, const Images& in, Act act) {
  return {
      args["x"], args["weight"], args["bias"], args["running_mean"], args["running_variance"],         args["residual"],
      act,       1e-5F,          0.25F,        args["moments"],      args.pointer<StepState>("state"), in.n};
}

// The mean is rounded at its own size.
double element_tolerance(const NormCaseOptions& options) { return 1e-5 + 5e-7 * options.centre; }

}  // namespace

Case norm_forward(const Images& in, const NormCaseOptions& options) {
  const View x = matrix(in);
  const View row = matrix(1, in.c);
  const double tolerance = element_tolerance(options);
  Case test{
      .kernel = "norm_forward",
      .detail = text(in) + text(options.act) + text_if(options.residual, "residual") +
                text_if(!options.learns, "frozen") +
                text_if(options.valid < in.n, fmt::format("valid {}", options.valid)) +
                text_if(options.among_ranks, "among ranks") +
                text_if(options.centre != 0, fmt::format("about {}", options.centre)),
      .operands = {input("x", x, uniform(options.centre - 1, options.centre + 1)), input("weight", row),
                   input("bias", row), always_f32(updated("running_mean", row, tolerance)),
                   always_f32(updated("running_variance", row, tolerance, uniform(0.2F, 2))),
                   struct_input("state", StepState{.rows = options.valid}), output("y", x, tolerance)},
      .scratch = [=](const Backend& backend) { return ConvBytes{.workspace = backend.norm().workspace_bytes(x)}; },
      .call =
          [=](Backend& backend, const Arguments& args) {
            const Norm norm = norm_of(args, in, options.act);
            if (norm.moments) backend.norm().measure(norm, options.among_ranks ? 1 : 0, args.workspace);
            if (args["first_rank"]) backend.copy(args["first_rank"], norm.moments.some_rows(0, Norm::kRowsPerRank));
            backend.norm().normalize(norm, args["y"], args.workspace);
          },
      .traffic = (2 + (options.learns ? 1 : 0) + (options.residual ? 1 : 0)) * x.bytes(),
  };
  if (options.residual) test.operands.push_back(input("residual", x));
  if (!options.learns) return test;
  const View moments = matrix(int64_t{options.among_ranks ? 3 : 1} * Norm::kRowsPerRank, in.c);
  test.operands.push_back(always_f32(output("moments", moments, sum_tolerance(x.rows) * (1 + options.centre / 25))));
  if (options.among_ranks)
    test.operands.push_back(always_f32(input("first_rank", matrix(Norm::kRowsPerRank, in.c), uniform(1, 3))));
  return test;
}

Case norm_backward(const Images& in, const NormCaseOptions& options) {
  const View x = matrix(in);
  const double of_sums = 3 * sum_tolerance(x.rows) * (1 + options.centre / 25);
  Case test = norm_forward(in, options);
  test.kernel = "norm_backward";
  test.detail += text(options.mode);
  test.operands.push_back(input("dy", x));
  test.operands.push_back(output("dx", x, element_tolerance(options), options.mode));
  test.operands.push_back(always_f32(output("sums", matrix(NormGradients::kRows, in.c), of_sums)));
  for (const char* name : {"dweight", "dbias"})
    test.operands.push_back(always_f32(output(name, matrix(1, in.c), of_sums, options.mode)));
  if (options.residual) test.operands.push_back(output("dresidual", x, kFewRoundings, options.mode));
  test.prepare = test.call;
  test.call = [=](Backend& backend, const Arguments& args) {
    const NormGradients gradients{args["y"],
                                  args["dy"],
                                  args["sums"],
                                  args.slot("dx"),
                                  args.slot("dweight"),
                                  args.slot("dbias"),
                                  args.slot("dresidual")};
    backend.norm().sum_gradients(norm_of(args, in, options.act), gradients, args.workspace);
    backend.norm().pass_gradients(norm_of(args, in, options.act), gradients, args.workspace);
  };
  test.traffic = (options.residual ? 8 : 5) * x.bytes();
  return test;
}

}  // namespace ringlet::cases
