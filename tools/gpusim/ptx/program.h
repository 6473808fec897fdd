// One kernel as a flat list of statements, with names resolved and calls inlined.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tools/gpusim/ptx/module.h"

namespace gpusim {

struct Operand {
  enum Kind : uint8_t {
    reg,       // `index` is the register.
    number,    // `value`.
    variable,  // Its address plus `value`.
    label,     // `index` is the statement.
    name,      // A special register, the sink "_", or a function that the driver provides.
    list,      // {a, b} or (a, b) or a|b, in `parts`.
    address,   // [parts[0] + value], and for TMA [parts[0], parts[1]].
  };

  Kind kind = number;
  bool negated = false;
  int index = 0;
  Number value;
  const Variable* symbol = nullptr;
  std::string_view text;
  std::vector<Operand> parts;
};

struct Statement {
  std::string_view mnemonic;  // "ld.global.f32"
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  int location = -1;

  std::string_view opcode() const { return mnemonic.substr(0, mnemonic.find('.')); }
};

struct Location {
  std::string_view file;
  uint64_t line = 0;
  int inlined_at = -1;
};

struct Program {
  std::vector<Statement> statements;
  std::vector<Type> registers;
  std::vector<Location> locations;
  std::deque<Variable> variables;  // Those declared inside functions.
  size_t local_bytes = 0;

  // "tile.cuh:12, inlined at matmul.cu:80"
  std::string describe(int location) const;
};

Program parse_program(const Module& module, const Function& kernel);

// Calls `visit` for an operand and all operands inside it.
template <class AnyOperand, class Visit>
void for_each_part(AnyOperand& operand, const Visit& visit) {
  visit(operand);
  for (auto& part : operand.parts) for_each_part(part, visit);
}

}  // namespace gpusim
