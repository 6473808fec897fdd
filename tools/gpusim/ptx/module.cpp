#include "tools/gpusim/ptx/module.h"

#include <bit>
#include <string>

namespace gpusim {
namespace {

std::optional<Space> space_named(std::string_view name) {
  if (name == ".global") return Space::global;
  if (name == ".const") return Space::constant;
  if (name == ".shared") return Space::shared;
  if (name == ".local") return Space::local;
  if (name == ".param") return Space::param;
  return std::nullopt;
}

void parse_initial_value(Lexer& lexer, Type type, Variable& variable) {
  if (lexer.take("{")) {
    do parse_initial_value(lexer, type, variable);
    while (lexer.take(","));
    lexer.expect("}");
    return;
  }
  uint64_t bits = 0;
  if (lexer.at_number() || lexer.peek() == "-") {
    bits = parse_number(lexer).as(type);
  } else {
    const bool generic = lexer.take("generic") && lexer.take("(");
    const std::string_view target = lexer.next();
    if (generic) lexer.expect(")");
    variable.pointers.push_back({variable.initial.size(), target, lexer.take("+") ? parse_number(lexer).bits : 0});
  }
  for (int byte = 0; byte < type.size; ++byte) variable.initial.push_back(bits >> 8 * byte);
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.take("(")) return parameters;
  size_t end = 0;
  while (!lexer.take(")")) {
    Variable& parameter = parameters.emplace_back(parse_variable(lexer));
    parameter.offset = round_up(end, parameter.alignment);
    end = parameter.offset + parameter.size;
    lexer.take(",");
  }
  return parameters;
}

std::array<uint32_t, 3> parse_extent(Lexer& lexer) {
  std::array<uint32_t, 3> extent{1, 1, 1};
  for (uint32_t& length : extent) {
    length = parse_number(lexer).bits;
    if (!lexer.take(",")) break;
  }
  return extent;
}

Function parse_function(Lexer& lexer) {
  Function function;
  function.results = parse_parameters(lexer);
  function.name = lexer.next();
  function.parameters = parse_parameters(lexer);
  while (lexer.peek() != "{") {
    const std::string_view directive = lexer.next();  // All but these two only guide the assembler.
    if (directive == ";") return function;
    if (directive == ".maxntid") {
      const auto [x, y, z] = parse_extent(lexer);
      function.max_threads = x * y * z;
    }
    if (directive == ".reqnctapercluster") function.cluster = parse_extent(lexer);
  }
  function.body = lexer.skip_braces();
  return function;
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  // Never destroyed: kernels may run at exit.
  static const auto& types = *new std::map<std::string_view, Type>{
      {"b8", {Type::bits, 1}},          {"b16", {Type::bits, 2}},         {"b32", {Type::bits, 4}},
      {"b64", {Type::bits, 8}},         {"u8", {Type::unsigned_int, 1}},  {"u16", {Type::unsigned_int, 2}},
      {"u32", {Type::unsigned_int, 4}}, {"u64", {Type::unsigned_int, 8}}, {"s8", {Type::signed_int, 1}},
      {"s16", {Type::signed_int, 2}},   {"s32", {Type::signed_int, 4}},   {"s64", {Type::signed_int, 8}},
      {"f32", {Type::floating, 4}},     {"f64", {Type::floating, 8}},     {"f16", {Type::half, 2}},
      {"f16x2", {Type::half, 4}},       {"bf16", {Type::bfloat, 2}},      {"bf16x2", {Type::bfloat, 4}},
      {"tf32", {Type::tf32, 4}},        {"pred", {Type::predicate, 1}}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

uint64_t Number::as(Type type) const {
  if (type.kind != Type::floating || float_size == type.size) return bits;
  auto value = static_cast<double>(static_cast<int64_t>(bits));
  if (float_size == 4) value = std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (float_size == 8) value = std::bit_cast<double>(bits);
  return type.size == 4 ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value);
}

Number parse_number(Lexer& lexer) {
  const bool negative = lexer.take("-");
  if (!lexer.at_number()) throw Unsupported("'{}' in place of a number", lexer.peek());
  const std::string text(lexer.next());
  Number number;
  if (text.starts_with("0f") || text.starts_with("0F")) {
    number = {std::strtoull(text.c_str() + 2, nullptr, 16), 4};
  } else if (text.starts_with("0d") || text.starts_with("0D")) {
    number = {std::strtoull(text.c_str() + 2, nullptr, 16), 8};
  } else if (text.starts_with("0b")) {
    number = {std::strtoull(text.c_str() + 2, nullptr, 2)};
  } else if (text.find('.') != std::string::npos) {
    number = {std::bit_cast<uint64_t>(std::strtod(text.c_str(), nullptr)), 8};
  } else {
    number = {std::strtoull(text.c_str(), nullptr, 0)};
  }
  if (negative) number.bits = number.float_size == 0 ? -number.bits : number.bits ^ 1ULL << (8 * number.float_size - 1);
  return number;
}

Variable parse_variable(Lexer& lexer) {
  const std::optional<Space> space = space_named(lexer.peek());
  if (!space) throw Unsupported("a variable in {}", lexer.peek());
  lexer.next();

  Variable variable{.space = *space};
  Type type;
  bool describes_pointee = false;  // ".ptr .align 16" is about what a parameter points to.
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next();
    if (word.starts_with(".ptr")) describes_pointee = true;
    if (word == ".attribute") lexer.skip_past(")");
    if (word.ends_with(".align")) {
      const uint64_t alignment = parse_number(lexer).bits;
      if (!describes_pointee) variable.alignment = alignment;
    }
    type = type_named(word.substr(1)).value_or(type);
  }
  variable.name = lexer.next();
  variable.size = type.size;
  variable.alignment = std::max<size_t>(variable.alignment, type.size);
  while (lexer.take("[")) {
    variable.size *= lexer.at_number() ? parse_number(lexer).bits : 0;
    lexer.expect("]");
  }
  if (lexer.take("=")) parse_initial_value(lexer, type, variable);
  variable.size = std::max(variable.size, variable.initial.size());
  return variable;
}

Module parse_module(std::string_view ptx) {
  Module module;
  for (Lexer lexer(ptx); !lexer.done();) {
    if (space_named(lexer.peek())) {
      const Variable variable = parse_variable(lexer);
      module.variables[variable.name] = variable;
    } else if (lexer.take(".entry") || lexer.take(".func")) {
      const Function function = parse_function(lexer);
      module.functions[function.name] = function;
    } else if (lexer.take(".target")) {
      module.target = std::stoi(std::string(lexer.next().substr(std::string_view("sm_").size())));
    } else if (lexer.take(".file")) {
      const uint64_t index = parse_number(lexer).bits;
      const std::string_view quoted = lexer.next();
      module.files[index] = quoted.substr(1, quoted.size() - 2);
    } else if (lexer.peek() == "{") {
      lexer.skip_braces();  // A section of debug information.
    } else {
      lexer.next();  // Version and linkage.
    }
  }
  return module;
}

}  // namespace gpusim
