// Turns statements into instructions. Each family of instructions has a function that takes the modifiers that it
// understands, binds the operands and picks a handler. A modifier that is left over makes the statement unsupported.
#pragma once

#include <initializer_list>

#include "tools/gpusim/machine/cluster.h"

namespace gpusim {

constexpr Type kPredicate{Type::predicate, 1};
constexpr Type kB16{Type::bits, 2};
constexpr Type kB32{Type::bits, 4};
constexpr Type kB64{Type::bits, 8};
constexpr Type kF32{Type::floating, 4};

// What a memory instruction promises other threads. A weak access may not race; a release also publishes earlier ones.
enum Ordering : uint32_t { kWeak, kStrong, kRelease };

class Decoder {
 public:
  Decoder(Kernel& kernel, const std::map<std::string_view, uint64_t>& globals, std::vector<int> storage_of);

  void decode(const Statement& statement);

  // The statement.
  std::string_view opcode() const { return statement_->opcode(); }
  size_t operand_count() const { return statement_->operands.size(); }
  const Operand& operand(size_t index) const;
  bool is_predicate(size_t index) const;

  // Modifiers, which may come in any order.
  bool has(std::string_view modifier) const { return std::ranges::count(modifiers_, modifier) != 0; }
  bool take(std::string_view modifier);
  std::string_view take_one_of(std::initializer_list<std::string_view> modifiers);  // Empty if none is there.
  std::string_view take_starting(std::string_view prefix);
  void ignore(std::initializer_list<std::string_view> modifiers);
  Type peek_type() const;
  Type take_type();
  Space take_space();
  void take_flush();  // .ftz, for the f32 operands bound after this.
  Ordering take_ordering();

  // Operands. Where a register does not match `type`, a helper instruction adapts it.
  Slot source(const Operand& operand, Type type);
  Slot target(const Operand& operand, Type type);
  Slot source(size_t index, Type type = kB32) { return source(operand(index), type); }
  Slot target(size_t index, Type type = kB32) { return target(operand(index), type); }
  std::vector<Slot> sources(const Operand& list, Type type);  // A lone operand counts as a list of one.
  std::vector<Slot> targets(const Operand& list, Type type);
  Address address(const Operand& operand, Space space);
  uint64_t number(size_t index) const;
  Slot constant(uint64_t bits, Type type);
  Slot carry_flag() const { return carry_flag_; }
  void note_access(Space space, uint32_t size);

  void run(std::function<void(Warp&, const Instruction&, Mask)> closure);
  void round_as(std::string_view mode);  // Wraps the handler; `mode` is "rn", "rz", "rm" or "rp", with or without "i".
  void afterwards(Handler run, Slot to, Slot from);

  Instruction instruction;  // The one being decoded.

 private:
  void lay_out_shared_memory();
  Slot allocate(Type type);
  Slot scratch();
  Slot slot_of(const Operand& reg);
  Slot special_register(std::string_view name);
  uint64_t address_of(const Operand& variable) const;
  Instruction helper(Handler run, Slot to, Slot from);
  Slot adapted(Handler run, Slot from);

  Kernel& kernel_;
  const std::map<std::string_view, uint64_t>& globals_;
  std::vector<int> storage_of_;
  std::map<int, Slot> registers_;
  std::map<std::pair<uint64_t, int>, Slot> constants_;
  std::map<std::string_view, Slot> special_registers_;
  std::map<const Variable*, uint32_t> shared_addresses_;
  std::vector<Slot> scratch_;
  Slot carry_flag_ = 0;

  const Statement* statement_ = nullptr;
  std::vector<std::string_view> modifiers_;
  std::vector<Instruction> afterwards_;
  size_t scratch_used_ = 0;
  bool flushes_ = false;
};

// The families. Each returns whether the statement is one of its own.
bool decode_async_copy(Decoder& d);
bool decode_atomic(Decoder& d);
bool decode_barrier(Decoder& d);
bool decode_compare(Decoder& d);
bool decode_control(Decoder& d);
bool decode_convert(Decoder& d);
bool decode_driver_call(Decoder& d);
bool decode_floating(Decoder& d);
bool decode_half(Decoder& d);
bool decode_integer(Decoder& d);
bool decode_load_store(Decoder& d);
bool decode_logic(Decoder& d);
bool decode_mbarrier(Decoder& d);
bool decode_mma(Decoder& d);
bool decode_move(Decoder& d);
bool decode_tma(Decoder& d);
bool decode_warp_wide(Decoder& d);
bool decode_wgmma(Decoder& d);

using SpecialValue = uint32_t (*)(const Warp&, int lane, int axis);
SpecialValue special_value(std::string_view name);

// Completes the block's and the cluster's barriers that were only waiting for a warp that has exited.
void leave_barriers(Warp& warp);

// The registers that wgmma works on, or that are copied to or from those.
std::vector<bool> wgmma_registers(const Program& program);
void watch_wgmma_registers(Kernel& kernel, const std::vector<bool>& watched);

inline void do_nothing(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {}

}  // namespace gpusim
