// Cases for the optimizers.
#include "tests/kernels/cases/operands.h"

namespace ringlet::cases {
namespace {

// The operands that every optimizer has.
Case update_case(const std::string& kernel, int64_t count, float weight_decay, const UpdateOptions& options) {
  Case test{
      .kernel = kernel,
      .detail = fmt::format("{} step {}", count, options.step) + text_if(weight_decay != 0, "decay") +
                text_if(options.max_norm > 0, fmt::format("clip {}", options.max_norm)) +
                text_if(options.working, "working"),
      .operands = {always_f32(updated("weights", flat(count), kFewRoundings)),
                   always_f32(input("gradients", flat(count))),
                   struct_input("state", StepState{.step = options.step, .learning_rate = options.learning_rate})},
      .traffic = 3 * flat(count).bytes(),
  };
  if (options.max_norm > 0) {
    test.operands.push_back(always_f32(input("squared_norm", flat(1), listed({options.squared_norm}))));
  }
  if (options.working) {
    test.operands.push_back(output("working", as(DType::bf16, flat(count)), kFewRoundings));
    test.traffic += test.operand("working").shape.bytes();
  }
  test.fixed_traffic = test.traffic;
  return test;
}

void add_moment(Case& test, const std::string& name, Fill fill) {
  const View shape = test.operand("weights").shape;
  test.operands.push_back(always_f32(updated(name, shape, kFewRoundings, std::move(fill))));
  test.traffic += 2 * shape.bytes();
  test.fixed_traffic = test.traffic;
}

Update update_of(const Arguments& args, const UpdateOptions& options) {
  return {args["weights"],  args["gradients"], args.pointer<StepState>("state"), args.pointer<float>("squared_norm"),
          options.max_norm, args["working"]};
}

}  // namespace

Case sgd(int64_t count, const Sgd& sgd, const UpdateOptions& options) {
  Case test = update_case("sgd", count, sgd.weight_decay, options);
  test.detail += text_if(sgd.momentum != 0, "momentum") + text_if(sgd.nesterov, "nesterov");
  if (sgd.momentum != 0) add_moment(test, "velocity", uniform());
  test.call = [=](Backend& backend, const Arguments& args) {
    backend.optimizer().sgd(sgd, update_of(args, options), args["velocity"]);
  };
  return test;
}

Case adam(int64_t count, const Adam& adam, const UpdateOptions& options) {
  Case test = update_case("adam", count, adam.weight_decay, options);
  test.detail += text_if(adam.decoupled, "decoupled");
  add_moment(test, "m", uniform());
  add_moment(test, "v", uniform(0.01F, 1));  // Away from 0, where its root would magnify rounding errors.
  test.call = [=](Backend& backend, const Arguments& args) {
    backend.optimizer().adam(adam, update_of(args, options), args["m"], args["v"]);
  };
  return test;
}

}  // namespace ringlet::cases
