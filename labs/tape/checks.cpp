#include <fmt/ranges.h>

#include "engine/tape.h"
#include "labs/check.h"

namespace ringlet::lab {
namespace {

float value_of(const Tensor& number) { return *number.view().row(); }

void add_to(Slot slot, float value) {
  if (slot.wanted()) *slot.view.row() = value + (slot.accumulates() ? *slot.view.row() : 0);
}

// Products of single numbers, on a tape.
class Calculation {
 public:
  std::vector<std::string> events;  // The name of each closure that ran, and "NAME ready" for each hook.
  int64_t held_at_last_closure = 0;

  Tensor constant(float value) const {
    const Tensor number(*pool_, {1}, DType::f32);
    *number.view().row() = value;
    return number;
  }

  Tensor variable(float value) const {
    Tensor number = constant(value);
    require_gradient(number);
    return number;
  }

  void watch(const std::string& name, const Tensor& variable) {
    variable.gradient->on_ready = [this, name] { events.push_back(name + " ready"); };
  }

  Tensor multiply(const std::string& name, const Tensor& a, const Tensor& b) {
    Tensor product = constant(value_of(a) * value_of(b));
    tape_.record({a, b}, product, [this, name, a, b, token = token_](const Backward& grad) {
      events.push_back(name);
      held_at_last_closure = closures_held();
      require(static_cast<bool>(grad.output()), "the closure of {} was run without a gradient for its output", name);
      add_to(grad.input(0), *grad.output().row() * value_of(b));
      add_to(grad.input(1), *grad.output().row() * value_of(a));
    });
    return product;
  }

  void backward(const Tensor& loss) {
    require(loss.gradient != nullptr, "the loss depends on a variable, but record() gave it no gradient");
    loss.gradient->value = constant(1);
    loss.gradient->written = true;
    tape_.replay(*pool_);
  }

  int64_t closures_held() const { return token_.use_count() - 1; }

  void require_events(const std::vector<std::string>& expected) const {
    require(events == expected, "expected the order [{}], got [{}]", fmt::join(expected, ", "),
            fmt::join(events, ", "));
  }

 private:
  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>(make_reference_backend());
  std::shared_ptr<int> token_ = std::make_shared<int>();  // Every closure holds a copy.
  Tape tape_;
};

void require_slope(const std::string& name, const Tensor& variable, float expected) {
  require(variable.gradient->written, "{}: expected {}, but nothing was written", name, expected);
  require_equal(name, value_of(variable.gradient->value), expected);
}

void check_chain() {
  Calculation calc;
  const Tensor x = calc.variable(secret_number(1, 2, 99));
  const Tensor y = calc.variable(secret_number(2, 2, 99));
  const Tensor z = calc.variable(secret_number(3, 2, 99));
  fmt::print("x = {}, y = {} and z = {}\n", value_of(x), value_of(y), value_of(z));
  calc.backward(calc.multiply("xyz", calc.multiply("xy", x, y), z));
  calc.require_events({"xyz", "xy"});
  require_slope("d(xyz)/dx", x, value_of(y) * value_of(z));
  require_slope("d(xyz)/dy", y, value_of(x) * value_of(z));
  require_slope("d(xyz)/dz", z, value_of(x) * value_of(y));
}

void check_branches() {
  Calculation calc;
  const Tensor x = calc.variable(secret_number(1, 2, 25));
  const Tensor square = calc.multiply("x^2", x, x);
  calc.backward(calc.multiply("x^5", square, calc.multiply("x^3", square, x)));
  require_slope(fmt::format("d(x^5)/dx at {}", value_of(x)), x, 5 * value_of(square) * value_of(square));
}

void check_constants() {
  Calculation calc;
  const Tensor six = calc.multiply("6", calc.constant(2), calc.constant(3));
  require(six.gradient == nullptr, "a product of constants was given a gradient");
  require_equal("closures kept for a product of constants", calc.closures_held(), 0);
  const Tensor x = calc.variable(5);
  calc.backward(calc.multiply("42x", calc.multiply("6x", six, x), calc.constant(7)));
  require_slope("d(42x)/dx", x, 42);
}

void check_dead_ends() {
  Calculation calc;
  const Tensor x = calc.variable(2);
  const Tensor loss = calc.multiply("loss", x, x);
  calc.multiply("unused", x, loss);
  calc.backward(loss);
  calc.require_events({"loss"});
  require_slope("d(x^2)/dx at 2", x, 4);
}

void check_on_ready() {
  Calculation calc;
  const Tensor x = calc.variable(2);
  const Tensor y = calc.variable(3);
  const Tensor z = calc.variable(5);
  calc.watch("x", x);
  calc.watch("y", y);
  calc.watch("z", z);
  calc.multiply("unused", z, z);
  const Tensor square = calc.multiply("xx", x, x);
  calc.backward(calc.multiply("xxyy", calc.multiply("xxy", square, y), y));
  calc.require_events({"xxyy", "xxy", "y ready", "xx", "x ready", "z ready"});
}

void check_memory() {
  constexpr int kOps = 10;
  Calculation calc;
  std::vector<Tensor> powers{calc.variable(1)};
  for (int i = 0; i < kOps; ++i) powers.push_back(calc.multiply("power", powers.back(), powers.front()));
  calc.backward(powers.back());
  require_slope("d(x^11)/dx at 1", powers.front(), kOps + 1);
  require(calc.held_at_last_closure <= 2, "{} closures of {} were still held while the last one ran",
          calc.held_at_last_closure, kOps);
  require_equal("closures held after replay()", calc.closures_held(), 0);
  require(!powers[1].gradient->value, "the gradient of an op's output still has its memory after replay()");
  require(!powers[1].gradient->written, "the gradient of an op's output has no memory, but counts as written");
}

void check_second_step() {
  Calculation calc;
  const Tensor x = calc.variable(3);
  calc.watch("x", x);
  calc.backward(calc.multiply("first", x, x));
  calc.backward(calc.multiply("second", x, calc.constant(10)));
  calc.require_events({"first", "x ready", "second", "x ready"});
  require_slope("d(x^2)/dx + d(10x)/dx at 3", x, 16);
}

}  // namespace

Checks checks() {
  return {{"chain", check_chain},
          {"branches", check_branches},
          {"constants", check_constants},
          {"dead_ends", check_dead_ends},
          {"on_ready", check_on_ready},
          {"memory", check_memory},
          {"second_step", check_second_step}};
}

}  // namespace ringlet::lab
