#include "tools/gpusim/ptx/program.h"

#include <algorithm>
#include <unordered_map>

namespace gpusim {
namespace {

// Parses a function's body onto the end of a program. A call parses the callee's body in its place, so there is no
// call stack at run time; arguments and results pass through local memory.
class BodyParser {
 public:
  BodyParser(const Module& module, const Function& function, Program& program, const BodyParser* caller)
      : module_(module), function_(function), program_(program), caller_(caller), lexer_(function.body), scopes_(1) {}

  void bind(std::string_view name, const Variable* variable) {
    scopes_.back().names[std::string(name)] = {.kind = Operand::variable, .symbol = variable};
  }

  void parse() {
    const size_t first = program_.statements.size();
    parse_scope();
    resolve_labels(first, {{kEnd, program_.statements.size()}});
  }

 private:
  static constexpr std::string_view kEnd = "<end>";  // The label that `ret` jumps to.
  using Labels = std::unordered_map<std::string_view, int>;

  struct Scope {
    std::unordered_map<std::string, Operand> names;
    Labels labels;
  };

  void parse_scope() {
    const size_t first = program_.statements.size();
    scopes_.emplace_back();
    lexer_.expect("{");
    while (!lexer_.take("}")) {
      if (lexer_.peek() == "{") {
        parse_scope();
      } else if (lexer_.peek().starts_with('.')) {
        parse_directive();
      } else {
        parse_statement();
      }
    }
    resolve_labels(first, scopes_.back().labels);
    scopes_.pop_back();
  }

  // Labels may be used before they are defined and repeat between scopes, so each scope resolves its own as it closes.
  void resolve_labels(size_t first, const Labels& labels) {
    if (labels.empty()) return;
    for (size_t index = first; index < program_.statements.size(); ++index) {
      for (Operand& operand : program_.statements[index].operands) {
        for_each_part(operand, [&](Operand& part) {
          if (part.kind != Operand::name || !labels.contains(part.text)) return;
          part = {.kind = Operand::label, .index = labels.at(part.text)};
        });
      }
    }
  }

  void parse_directive() {
    if (lexer_.take(".loc")) return parse_location();
    if (lexer_.take(".pragma")) return lexer_.skip_past(";");
    if (lexer_.peek().starts_with(".reg")) return parse_registers();
    if (lexer_.peek() == ".callprototype") throw Unsupported("a call through a function pointer");

    Variable& variable = program_.variables.emplace_back(parse_variable(lexer_));
    lexer_.expect(";");
    if (variable.space == Space::local || variable.space == Space::param) {
      variable.space = Space::local;
      variable.offset = round_up(program_.local_bytes, variable.alignment);
      program_.local_bytes = variable.offset + variable.size;
    }
    bind(variable.name, &variable);
  }

  void parse_registers() {
    std::string_view type_name = lexer_.next().substr(std::string_view(".reg").size());  // ".reg.b32" is one word.
    if (type_name.empty()) type_name = lexer_.next();
    const std::optional<Type> type = type_named(type_name.substr(1));
    if (!type) throw Unsupported("a register of type {}", type_name);
    const auto declare = [&, type = *type](const std::string& name) {
      scopes_.back().names[name] = {.kind = Operand::reg, .index = static_cast<int>(program_.registers.size())};
      program_.registers.push_back(type);
    };
    do {
      const std::string name(lexer_.next());
      if (lexer_.take("<")) {
        const uint64_t count = parse_number(lexer_).bits;
        for (uint64_t index = 0; index < count; ++index) declare(name + std::to_string(index));
        lexer_.expect(">");
      } else {
        declare(name);
      }
    } while (lexer_.take(","));
    lexer_.expect(";");
  }

  // .loc FILE LINE COLUMN [, function_name NAME, inlined_at FILE LINE COLUMN]
  void parse_location() {
    const auto position = [&] {
      return std::array{parse_number(lexer_).bits, parse_number(lexer_).bits, parse_number(lexer_).bits};
    };
    const auto here = position();
    Location location{.file = module_.files.contains(here[0]) ? module_.files.at(here[0]) : "?", .line = here[1]};
    if (lexer_.take(",")) {
      lexer_.skip_past("inlined_at");
      const auto outer = locations_.find(position());
      if (outer != locations_.end()) location.inlined_at = outer->second;
    }
    location_ = locations_[here] = static_cast<int>(program_.locations.size());
    program_.locations.push_back(location);
  }

  void parse_statement() {
    Statement statement{.location = location_};
    if (lexer_.take("@")) statement.guard = parse_operand();
    statement.mnemonic = lexer_.next();
    if (lexer_.take(":")) return parse_label(statement.mnemonic);
    while (!lexer_.take(";")) {
      statement.operands.push_back(parse_operand());
      lexer_.take(",");
    }
    if (statement.opcode() == "call" && inline_call(statement)) return;
    if (statement.opcode() == "ret" && caller_ != nullptr) {
      statement.mnemonic = "bra";
      statement.operands = {{.kind = Operand::name, .text = kEnd}};
    }
    program_.statements.push_back(std::move(statement));
  }

  void parse_label(std::string_view name) {
    if (lexer_.take(".branchtargets")) {
      scopes_.back().names[std::string(name)] = parse_list(";");
    } else {
      scopes_.back().labels[name] = static_cast<int>(program_.statements.size());
    }
  }

  // call [(RESULT),] FUNCTION [, (ARGUMENTS)]
  bool inline_call(const Statement& call) {
    const size_t name_at = call.operands.at(0).kind == Operand::list ? 1 : 0;
    const auto found = module_.functions.find(call.operands.at(name_at).text);
    if (found == module_.functions.end() || found->second.body.empty()) return false;
    const Function& callee = found->second;
    if (call.guard) throw Unsupported("a predicated call of {}", callee.name);
    for (const BodyParser* active = this; active != nullptr; active = active->caller_) {
      if (&active->function_ == &callee) throw Unsupported("recursion, in {}", callee.name);
    }
    BodyParser parser(module_, callee, program_, this);
    for (size_t index = 0; index < callee.results.size(); ++index) {
      parser.bind(callee.results[index].name, call.operands[0].parts.at(index).symbol);
    }
    for (size_t index = 0; index < callee.parameters.size(); ++index) {
      parser.bind(callee.parameters[index].name, call.operands.at(name_at + 1).parts.at(index).symbol);
    }
    parser.parse();
    return true;
  }

  Operand parse_list(std::string_view end) {
    Operand list{.kind = Operand::list};
    while (!lexer_.take(end)) {
      list.parts.push_back(parse_operand());
      lexer_.take(",");
    }
    return list;
  }

  Operand parse_operand() {
    if (lexer_.take("{")) return parse_list("}");
    if (lexer_.take("(")) return parse_list(")");
    if (lexer_.take("[")) {
      Operand address = parse_list("]");
      address.kind = Operand::address;
      if (address.parts.at(0).kind == Operand::reg) std::swap(address.value, address.parts[0].value);
      return address;
    }
    const bool negated = lexer_.take("!");
    const bool is_number = lexer_.at_number() || lexer_.peek() == "-";
    Operand operand = is_number ? Operand{.value = parse_number(lexer_)} : look_up(lexer_.next());
    operand.negated = negated;
    while (lexer_.take("+")) operand.value.bits += parse_number(lexer_).bits;
    if (lexer_.take("|")) return {.kind = Operand::list, .parts = {operand, parse_operand()}};
    return operand;
  }

  Operand look_up(std::string_view name) const {
    const std::string key(name);
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      const auto found = scopes_[depth].names.find(key);
      if (found != scopes_[depth].names.end()) return found->second;
    }
    if (module_.variables.contains(name)) return {.kind = Operand::variable, .symbol = &module_.variables.at(name)};
    return {.kind = Operand::name, .text = name};
  }

  const Module& module_;
  const Function& function_;
  Program& program_;
  const BodyParser* caller_;
  Lexer lexer_;
  std::vector<Scope> scopes_;
  std::map<std::array<uint64_t, 3>, int> locations_;  // The latest for each file, line and column.
  int location_ = -1;
};

}  // namespace

std::string Program::describe(int location) const {
  if (location < 0) return "an unknown line (build with -lineinfo)";
  const Location& here = locations[location];
  const std::string text = fmt::format("{}:{}", here.file, here.line);
  return here.inlined_at < 0 ? text : text + ", inlined at " + describe(here.inlined_at);
}

Program parse_program(const Module& module, const Function& kernel) {
  Program program;
  BodyParser parser(module, kernel, program, nullptr);
  for (const Variable& parameter : kernel.parameters) parser.bind(parameter.name, &parameter);
  parser.parse();
  program.statements.push_back({.mnemonic = "exit"});
  return program;
}

}  // namespace gpusim
