#include "tools/gpusim/ptx/lifetimes.h"

#include <algorithm>
#include <array>

namespace gpusim {
namespace {

struct Span {
  int first = -1;
  int last = -1;
  bool starts_with_write = false;
};

bool overwrites_first_operand(const Statement& statement) {
  constexpr std::array<std::string_view, 5> kReadIt{"bar", "barrier", "brx", "nanosleep", "wgmma"};
  return !statement.guard && statement.operands[0].kind != Operand::address &&
         std::ranges::find(kReadIt, statement.opcode()) == kReadIt.end();
}

// The statements between which each register must keep its value.
std::vector<Span> lifetimes_of(const Program& program) {
  const int count = static_cast<int>(program.statements.size());
  std::vector<Span> spans(program.registers.size());
  std::vector<Span> loops;
  std::vector<int> labels_up_to(count);
  for (int at = 0; at < count; ++at) {
    const auto mention = [&](const Operand& operand, bool writes) {
      for_each_part(operand, [&](const Operand& part) {
        if (part.kind == Operand::label) labels_up_to[part.index] = 1;
        if (part.kind == Operand::label && part.index <= at) loops.push_back({part.index, at});
        if (part.kind != Operand::reg) return;
        if (spans[part.index].first < 0) spans[part.index] = {at, at, writes};
        spans[part.index].last = at;
      });
    };
    const Statement& statement = program.statements[at];
    if (statement.guard) mention(*statement.guard, false);
    for (size_t index = statement.operands.size(); index-- > 0;) {  // Sources come before the destination.
      mention(statement.operands[index], index == 0 && overwrites_first_operand(statement));
    }
  }
  for (int at = 1; at < count; ++at) labels_up_to[at] += labels_up_to[at - 1];

  // Unless every path to its uses passes its first write, a register may carry a value round any loop that it meets.
  for (Span& span : spans) {
    if (span.first < 0 || (span.starts_with_write && labels_up_to[span.first] == labels_up_to[span.last])) continue;
    for (bool grew = true; grew;) {
      grew = false;
      for (const Span& loop : loops) {
        const bool meets = loop.first <= span.last && span.first <= loop.last;
        if (!meets || (span.first <= loop.first && loop.last <= span.last)) continue;
        span = {std::min(span.first, loop.first), std::max(span.last, loop.last)};
        grew = true;
      }
    }
  }
  return spans;
}

}  // namespace

std::vector<int> share_registers(const Program& program, const std::vector<bool>& keep_apart) {
  const std::vector<Span> spans = lifetimes_of(program);
  std::vector<int> storage(spans.size());
  std::vector<std::vector<int>> born(program.statements.size());
  std::vector<std::vector<int>> dying(program.statements.size());
  for (int reg = 0; reg < static_cast<int>(spans.size()); ++reg) {
    storage[reg] = reg;
    if (spans[reg].first < 0 || keep_apart[reg] || program.registers[reg].kind == Type::predicate) continue;
    born[spans[reg].first].push_back(reg);
    dying[spans[reg].last].push_back(reg);
  }

  // Lanes at different statements share the storage, so it must keep one width.
  std::array<std::vector<int>, 2> unused;
  const auto unused_like = [&](int reg) -> std::vector<int>& { return unused[program.registers[reg].size / 8]; };
  for (size_t at = 0; at < born.size(); ++at) {
    for (const int reg : born[at]) {
      if (unused_like(reg).empty()) continue;
      storage[reg] = unused_like(reg).back();
      unused_like(reg).pop_back();
    }
    for (const int reg : dying[at]) unused_like(reg).push_back(storage[reg]);
  }
  return storage;
}

}  // namespace gpusim
