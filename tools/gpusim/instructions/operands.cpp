// The half of the decoder that gives registers, constants and shared variables their places.
#include <cmath>

#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

// Shared variables lie this far apart, so that an overrun hits nothing. Banks and swizzles repeat within the distance.
constexpr uint32_t kSharedGap = 1024;
constexpr uint32_t kSharedAlignment = 16;

constexpr auto flushed = [](float a) {
  return std::abs(a) < std::numeric_limits<float>::min() ? std::copysign(0.F, a) : a;
};

void negate(Warp& warp, const Instruction& in, Mask lanes) {
  warp.set_predicate(in.slots[0], ~warp.predicate(in.slots[1]), lanes);
}

}  // namespace

void Decoder::lay_out_shared_memory() {
  std::vector<const Variable*> dynamic;
  size_t dynamic_alignment = kSharedAlignment;
  uint32_t end = 0;
  const auto place = [&](const Operand& operand) {
    const Variable* variable = operand.symbol;
    if (variable == nullptr || variable->space != Space::shared || shared_addresses_.contains(variable)) return;
    if (variable->size == 0) {
      dynamic.push_back(variable);
      dynamic_alignment = std::max(dynamic_alignment, variable->alignment);
      return;
    }
    const uint32_t address = round_up(end + kSharedGap, std::max<size_t>(variable->alignment, kSharedAlignment));
    shared_addresses_[variable] = address;
    kernel_.shared_variables.push_back({address, static_cast<uint32_t>(variable->size)});
    kernel_.static_shared_bytes = round_up(kernel_.static_shared_bytes, variable->alignment) + variable->size;
    end = address + variable->size;
  };
  for (const Statement& statement : kernel_.program.statements) {
    for (const Operand& operand : statement.operands) for_each_part(operand, place);
  }
  kernel_.dynamic_shared_address = round_up(end + kSharedGap, dynamic_alignment);
  if (!dynamic.empty()) kernel_.static_shared_bytes = round_up(kernel_.static_shared_bytes, dynamic_alignment);
  for (const Variable* variable : dynamic) shared_addresses_[variable] = kernel_.dynamic_shared_address;
}

Slot Decoder::allocate(Type type) {
  const size_t bytes = type == kPredicate ? sizeof(Mask) : kWarpSize * std::max(type.size, 4);
  const Slot slot = round_up(kernel_.initial_registers.size(), std::min<size_t>(bytes, 64));
  kernel_.initial_registers.resize(slot + bytes, 0xFF);
  return slot;
}

Slot Decoder::scratch() {
  if (scratch_used_ == scratch_.size()) scratch_.push_back(allocate(kB32));
  return scratch_[scratch_used_++];
}

Slot Decoder::slot_of(const Operand& reg) {
  if (reg.kind != Operand::reg) throw Unsupported("an operand that is not a register");
  const auto [entry, is_new] = registers_.try_emplace(storage_of_[reg.index]);
  if (is_new) entry->second = allocate(kernel_.program.registers[reg.index]);
  return entry->second;
}

Slot Decoder::constant(uint64_t bits, Type type) {
  const int width = type == kPredicate ? 0 : std::max(type.size, 4);
  const auto [entry, is_new] = constants_.try_emplace({bits, width});
  if (!is_new) return entry->second;
  entry->second = allocate(type);
  uint8_t* bytes = &kernel_.initial_registers[entry->second];
  if (type == kPredicate) std::memset(bytes, bits != 0 ? 0xFF : 0, sizeof(Mask));
  for (int lane = 0; lane < kWarpSize; ++lane) std::memcpy(bytes + lane * width, &bits, width);
  return entry->second;
}

Slot Decoder::special_register(std::string_view name) {
  const auto [entry, is_new] = special_registers_.try_emplace(name);
  if (!is_new) return entry->second;
  const size_t dot = name.find('.');
  const int axis = dot == std::string_view::npos ? 0 : name.back() - 'x';
  entry->second = allocate(kB32);
  kernel_.special_registers.push_back({entry->second, special_value(name.substr(0, dot)), axis});
  return entry->second;
}

uint64_t Decoder::address_of(const Operand& variable) const {
  const Variable& symbol = *variable.symbol;
  if (symbol.space == Space::shared) return shared_addresses_.at(&symbol) + variable.value.bits;
  if (symbol.space == Space::local || symbol.space == Space::param) return symbol.offset + variable.value.bits;
  return globals_.at(symbol.name) + variable.value.bits;
}

Instruction Decoder::helper(Handler run, Slot to, Slot from) {
  return {.run = run,
          .guard = instruction.guard,
          .guard_flip = instruction.guard_flip,
          .slots = {to, from},
          .details = &kernel_.details.emplace_back(Details{.statement = statement_, .is_helper = true})};
}

Slot Decoder::adapted(Handler run, Slot from) {
  kernel_.code.push_back(helper(run, scratch(), from));
  return kernel_.code.back().slots[0];
}

void Decoder::afterwards(Handler run, Slot to, Slot from) { afterwards_.push_back(helper(run, to, from)); }

Slot Decoder::source(const Operand& operand, Type type) {
  if (operand.kind == Operand::number) return constant(operand.value.as(type), type);
  if (operand.kind == Operand::variable) return constant(address_of(operand), type);
  if (operand.kind == Operand::list && operand.parts.size() == 1) return source(operand.parts[0], type);
  if (operand.kind == Operand::name && type.size <= 4 && type != kPredicate) return special_register(operand.text);
  if (operand.kind == Operand::name) throw Unsupported("the operand {}", operand.text);

  const Slot slot = slot_of(operand);
  const int size = kernel_.program.registers[operand.index].size;
  if (operand.value.bits != 0 || (size < 8 && type.size == 8)) throw Unsupported("the form of an operand");
  if (operand.negated) return kernel_.code.emplace_back(helper(negate, allocate(kPredicate), slot)).slots[0];
  if (size == 8 && type.size < 8)
    return adapted(handler_for([](uint64_t a) { return static_cast<uint32_t>(a); }), slot);
  return flushes_ && type == kF32 ? adapted(handler_for(flushed), slot) : slot;
}

Slot Decoder::target(const Operand& operand, Type type) {
  if (operand.kind == Operand::list && operand.parts.size() == 1) return target(operand.parts[0], type);
  if (operand.text == "_") return allocate(type);
  const Slot slot = slot_of(operand);
  const int size = kernel_.program.registers[operand.index].size;
  if (size < 8 && type.size == 8) throw Unsupported("the form of an operand");
  if (size == 8 && type.size < 8) {
    const Handler widen = type.kind == Type::signed_int ? handler_for([](int32_t a) { return int64_t{a}; })
                                                        : handler_for([](uint32_t a) { return uint64_t{a}; });
    afterwards(widen, slot, scratch());
    return afterwards_.back().slots[1];
  }
  if (flushes_ && type == kF32) afterwards(handler_for(flushed), slot, slot);
  return slot;
}

std::vector<Slot> Decoder::sources(const Operand& list, Type type) {
  if (list.kind != Operand::list) return {source(list, type)};
  std::vector<Slot> slots;
  slots.reserve(list.parts.size());
  for (const Operand& part : list.parts) slots.push_back(source(part, type));
  return slots;
}

std::vector<Slot> Decoder::targets(const Operand& list, Type type) {
  if (list.kind != Operand::list) return {target(list, type)};
  std::vector<Slot> slots;
  slots.reserve(list.parts.size());
  for (const Operand& part : list.parts) slots.push_back(target(part, type));
  return slots;
}

Address Decoder::address(const Operand& operand, Space space) {
  if (operand.kind != Operand::address) throw Unsupported("an operand that is not an address");
  const Operand& base = operand.parts[0];
  if (base.kind == Operand::reg) {
    return {static_cast<int64_t>(operand.value.bits), slot_of(base), kernel_.program.registers[base.index].size == 8,
            space};
  }
  // A variable knows its space best: a device function's ".param" is local memory here.
  return {0, source(base, kB64), true, base.symbol != nullptr ? base.symbol->space : space};
}

uint64_t Decoder::number(size_t index) const {
  if (operand(index).kind != Operand::number) throw Unsupported("a register in place of a constant");
  return operand(index).value.bits;
}

void Decoder::note_access(Space space, uint32_t size) {
  if (space != Space::shared && space != Space::generic) return;
  kernel_.smallest_shared_access = std::min(kernel_.smallest_shared_access, size);
}

}  // namespace gpusim
