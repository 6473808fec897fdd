// The declarations of one PTX file. Function bodies stay text until a kernel is first launched.
// Every string_view points into the PTX, which lives as long as the program.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/gpusim/ptx/lexer.h"

namespace gpusim {

constexpr uint64_t round_up(uint64_t value, uint64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

enum class Space : uint8_t { generic, global, constant, shared, local, param };

// A PTX type such as .s32 or .bf16x2.
struct Type {
  enum Kind : uint8_t { bits, unsigned_int, signed_int, floating, half, bfloat, tf32, predicate };

  Kind kind = bits;
  int size = 4;  // Bytes. Two packed halves have size 4.

  bool is_integer() const { return kind <= signed_int; }
  bool is_half() const { return kind == half || kind == bfloat; }
  bool operator==(const Type&) const = default;
};

std::optional<Type> type_named(std::string_view name);  // Without the dot.

struct Number {
  uint64_t bits = 0;
  int float_size = 0;  // 4 or 8 for a floating-point literal.

  uint64_t as(Type type) const;
};

Number parse_number(Lexer& lexer);

struct Variable {
  // An initial value that is the address of another variable, plus `offset`.
  struct Pointer {
    size_t position;
    std::string_view target;
    uint64_t offset;
  };

  std::string_view name;
  Space space = Space::global;
  size_t size = 0;  // 0 for dynamic shared memory.
  size_t alignment = 0;
  size_t offset = 0;  // Of a parameter or local variable, within its space.
  std::vector<uint8_t> initial;
  std::vector<Pointer> pointers;
};

// Parses from the state space (".shared") up to, but not including, the closing ";", "," or ")".
Variable parse_variable(Lexer& lexer);

struct Function {
  std::string_view name;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::string_view body;              // Empty for a function that the driver provides.
  uint32_t max_threads = 0;           // From __launch_bounds__; 0 if not given.
  std::array<uint32_t, 3> cluster{};  // From __cluster_dims__; 0 if not given.

  size_t parameter_bytes() const { return parameters.empty() ? 0 : parameters.back().offset + parameters.back().size; }
};

struct Module {
  int target = 0;  // 80 for sm_80.
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Function> functions;
  std::map<uint64_t, std::string_view> files;
};

Module parse_module(std::string_view ptx);

}  // namespace gpusim
