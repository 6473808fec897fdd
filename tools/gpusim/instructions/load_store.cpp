// ld and st, of one value or a vector, in every state space.
#include "tools/gpusim/instructions/lanewise.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

// `mode` is the Ordering.
template <class T, int kCount>
void run_load(Warp& warp, const Instruction& in, Mask lanes) {
  std::array<T, kWarpSize * kCount> data;
  load(by_warp(warp, in, in.mode != kWeak), in.address.space, addresses_of(warp, in.address), lanes, sizeof(T) * kCount,
       reinterpret_cast<uint8_t*>(data.data()));
  std::array<Lanes<Stored<T>>, kCount> values;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < kCount; ++i) values[i][lane] = data[lane * kCount + i];  // NOLINT(bugprone-signed-char-misuse)
  }
  for (int i = 0; i < kCount; ++i) warp.set(in.slots[i], values[i], lanes);
}

template <class T, int kCount>
void run_store(Warp& warp, const Instruction& in, Mask lanes) {
  std::array<T, kWarpSize * kCount> data;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < kCount; ++i) data[lane * kCount + i] = warp.get<T>(in.slots[i], lane);
  }
  if (in.mode == kRelease) warp.publish();
  store(by_warp(warp, in, in.mode != kWeak), in.address.space, addresses_of(warp, in.address), lanes,
        sizeof(T) * kCount, reinterpret_cast<const uint8_t*>(data.data()));
}

// A kernel parameter named directly is the same for all lanes. Every thread begins with several of these.
template <class T>
void load_parameter(Warp& warp, const Instruction& in, Mask lanes) {
  T value;
  std::memcpy(&value, &warp.cluster.launch.parameters[warp.get<uint64_t>(in.address.base, 0)], sizeof value);
  Lanes<Stored<T>> values;
  values.fill(value);
  warp.set(in.slots[0], values, lanes);
}

template <class T>
Handler handler_of(bool loads, size_t count, bool is_parameter) {
  using Bits = std::make_unsigned_t<T>;
  if (count == 1 && loads) return is_parameter ? load_parameter<T> : run_load<T, 1>;
  if (count == 1) return run_store<Bits, 1>;
  if (count == 2) return loads ? run_load<T, 2> : run_store<Bits, 2>;
  if (count == 4 && sizeof(T) * count <= kMaxAccessBytes) return loads ? run_load<T, 4> : run_store<Bits, 4>;
  throw Unsupported("a vector of {} bytes", sizeof(T) * count);
}

Handler handler_of(Type type, bool loads, size_t count, bool is_parameter) {
  const bool is_signed = type.kind == Type::signed_int;
  if (type.size == 1) return (is_signed ? handler_of<int8_t> : handler_of<uint8_t>)(loads, count, is_parameter);
  if (type.size == 2) return (is_signed ? handler_of<int16_t> : handler_of<uint16_t>)(loads, count, is_parameter);
  return (type.size == 4 ? handler_of<uint32_t> : handler_of<uint64_t>)(loads, count, is_parameter);
}

void ignore_cache_hints(Decoder& d) {
  d.ignore({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  while (!d.take_starting("L1::").empty() || !d.take_starting("L2::").empty()) continue;
}

}  // namespace

bool decode_load_store(Decoder& d) {
  if (d.opcode() == "prefetch") {  // A hint, which may name any address.
    ignore_cache_hints(d);
    d.ignore({"global", "local", "const", "param", "L1", "L2", "tensormap"});
    d.instruction.run = do_nothing;
    return true;
  }
  const bool loads = d.opcode() == "ld" || d.opcode() == "ldu";
  if (!loads && d.opcode() != "st") return false;

  ignore_cache_hints(d);
  d.ignore({"v2", "v4"});
  const Type type = d.take_type();
  const Operand& address = d.operand(loads ? 1 : 0);
  const std::vector<Slot> slots = loads ? d.targets(d.operand(0), type) : d.sources(d.operand(1), type);
  Instruction& in = d.instruction;
  in.mode = d.take_ordering();
  in.address = d.address(address, d.take_space());
  in.run =
      handler_of(type, loads, slots.size(), in.address.space == Space::param && address.parts[0].symbol != nullptr);
  std::ranges::copy(slots, in.slots.begin());
  d.note_access(in.address.space, type.size * slots.size());
  return true;
}

}  // namespace gpusim
