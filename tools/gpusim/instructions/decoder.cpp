#include "tools/gpusim/instructions/decoder.h"

#include <cfenv>

#include "tools/gpusim/ptx/lifetimes.h"

namespace gpusim {
namespace {

constexpr std::array kFamilies{
    decode_load_store, decode_move,        decode_control,  decode_compare,    decode_convert,  decode_atomic,
    decode_warp_wide,  decode_barrier,     decode_mbarrier, decode_async_copy, decode_tma,      decode_mma,
    decode_wgmma,      decode_driver_call, decode_logic,    decode_integer,    decode_floating, decode_half};

void run_closure(Warp& warp, const Instruction& in, Mask lanes) { in.details->closure(warp, in, lanes); }

template <int kMode>
void run_rounding(Warp& warp, const Instruction& in, Mask lanes) {
  std::fesetround(kMode);
  in.details->inner(warp, in, lanes);
  std::fesetround(FE_TONEAREST);
}

}  // namespace

Decoder::Decoder(Kernel& kernel, const std::map<std::string_view, uint64_t>& globals, std::vector<int> storage_of)
    : kernel_(kernel), globals_(globals), storage_of_(std::move(storage_of)) {
  allocate(kB64);  // kSpareSlot
  carry_flag_ = allocate(kPredicate);
  lay_out_shared_memory();
}

void Decoder::decode(const Statement& statement) {
  statement_ = &statement;
  modifiers_.clear();
  for (std::string_view rest = statement.mnemonic.substr(opcode().size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  afterwards_.clear();
  scratch_used_ = 0;
  flushes_ = false;

  kernel_.start_of.push_back(kernel_.code.size());
  instruction = {.guard = statement.guard ? slot_of(*statement.guard) : constant(1, kPredicate),
                 .guard_flip = statement.guard && statement.guard->negated ? kAllLanes : 0,
                 .details = &kernel_.details.emplace_back(Details{.statement = &statement})};
  if (std::ranges::none_of(kFamilies, [&](auto family) { return family(*this); })) throw Unsupported("the instruction");
  if (!modifiers_.empty()) throw Unsupported("the modifier .{}", modifiers_.front());
  kernel_.code.push_back(instruction);
  kernel_.code.insert(kernel_.code.end(), afterwards_.begin(), afterwards_.end());
}

const Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) throw Unsupported("only {} operands", operand_count());
  return statement_->operands[index];
}

bool Decoder::is_predicate(size_t index) const {
  return operand(index).kind == Operand::reg && kernel_.program.registers[operand(index).index] == kPredicate;
}

bool Decoder::take(std::string_view modifier) { return std::erase(modifiers_, modifier) != 0; }

std::string_view Decoder::take_one_of(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) return {};
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

std::string_view Decoder::take_starting(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix)) return take_one_of({modifier});
  }
  return {};
}

void Decoder::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

Type Decoder::peek_type() const {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = type_named(modifier)) return *type;
  }
  throw Unsupported("the instruction, or its type");
}

Type Decoder::take_type() {
  const Type type = peek_type();
  modifiers_.erase(std::ranges::find(modifiers_, type, type_named));
  return type;
}

Space Decoder::take_space() {
  const std::string_view name = take_one_of(
      {"global", "const", "local", "shared", "shared::cta", "shared::cluster", "param", "param::entry", "param::func"});
  if (name.starts_with("shared")) return Space::shared;
  if (name.starts_with("param")) return Space::param;
  if (name == "global") return Space::global;
  if (name == "const") return Space::constant;
  return name == "local" ? Space::local : Space::generic;
}

void Decoder::take_flush() { flushes_ = take("ftz"); }

// One thread runs at a time, so every write is visible at once, and only the race checks ask.
Ordering Decoder::take_ordering() {
  ignore({"weak", "cta", "cluster", "gpu", "sys"});
  if (!take_one_of({"release", "acq_rel", "sc"}).empty()) return kRelease;
  return take_one_of({"volatile", "relaxed", "acquire"}).empty() ? kWeak : kStrong;
}

void Decoder::run(std::function<void(Warp&, const Instruction&, Mask)> closure) {
  instruction.details->closure = std::move(closure);
  instruction.run = run_closure;
}

void Decoder::round_as(std::string_view mode) {
  if (mode.empty() || mode[1] == 'n') return;
  instruction.details->inner = instruction.run;
  if (mode[1] == 'z') instruction.run = run_rounding<FE_TOWARDZERO>;
  if (mode[1] == 'm') instruction.run = run_rounding<FE_DOWNWARD>;
  if (mode[1] == 'p') instruction.run = run_rounding<FE_UPWARD>;
}

void decode_kernel(const Module& module, const Function& function, const std::map<std::string_view, uint64_t>& globals,
                   Kernel& kernel) {
  try {
    kernel.program = parse_program(module, function);
  } catch (const Unsupported& what) {
    fail("not supported: {}\n  in kernel {}", what.what(), kernel.name);
  }
  const std::vector<bool> watched = wgmma_registers(kernel.program);
  Decoder decoder(kernel, globals, share_registers(kernel.program, watched));
  for (const Statement& statement : kernel.program.statements) {
    try {
      decoder.decode(statement);
    } catch (const Unsupported& what) {
      fail("not supported: {}: {}\n  in kernel {}\n  at {}", statement.mnemonic, what.what(), kernel.name,
           kernel.program.describe(statement.location));
    }
  }
  watch_wgmma_registers(kernel, watched);
}

}  // namespace gpusim
