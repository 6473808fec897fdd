#include "tests/kernels/cases/case.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ringlet::cases {

Operand& Case::operand(const std::string& name) {
  const auto found = std::ranges::find(operands, name, &Operand::name);
  if (found == operands.end()) throw Error(fmt::format("{} has no operand \"{}\"", this->name(), name));
  return *found;
}

Contents starting_contents(const Case& test) {
  Dice dice;
  Contents contents;
  for (const Operand& operand : test.operands) {
    contents[operand.name] = operand.fill ? operand.fill(operand.shape, dice) : Bytes(operand.shape.bytes(), kPoison);
  }
  return contents;
}

Case at_precision(Case test, Precision precision) {
  if (precision == Precision::fp32) return test;
  for (Operand& operand : test.operands) {
    if (operand.shape.type != DType::f32 || operand.stays_f32) continue;
    operand.shape.type = storage_of(precision);
    if (operand.coarse_fill) operand.fill = operand.coarse_fill;
    if (operand.fill && precision == Precision::tf32) operand.fill = cut_to_tf32(operand.fill);
  }
  if (precision == Precision::bf16) test.traffic = (test.traffic + test.fixed_traffic) / 2;
  test.detail += precision == Precision::bf16 ? " bf16" : " tf32";
  return test;
}

Case in_place(Case test, const std::string& input, const std::string& output) {
  test.operand(output).fill = test.operand(input).fill;
  std::erase_if(test.operands, [&](const Operand& operand) { return operand.name == input; });
  test.aliases[input] = output;
  test.detail += fmt::format(" {}={}", output, input);
  return test;
}

Case refilled(Case test, const std::string& name, Fill fill) {
  test.operand(name).fill = std::move(fill);
  test.operand(name).coarse_fill = {};
  return test;
}

Case with_special_values(Case test, const std::string& name) {
  test.makes_nan = true;
  test.detail += " special " + name;
  return refilled(std::move(test), name, special_values());
}

}  // namespace ringlet::cases
