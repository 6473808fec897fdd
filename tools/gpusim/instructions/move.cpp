// Copies between registers, special registers, and addresses as values.
#include "tools/gpusim/instructions/lanewise.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

Dim divided(Dim a, Dim b) { return {a.x / b.x, a.y / b.y, a.z / b.z}; }

// mov.b64 d, {low, high} and mov.b32 d, {low, high}, and the reverse.
template <class Whole, class Part>
bool decode_pack(Decoder& d) {
  constexpr size_t kParts = sizeof(Whole) / sizeof(Part);
  const bool packs = d.operand(1).parts.size() > 1;
  const std::vector<Slot> parts =
      packs ? d.sources(d.operand(1), type_of<Part>()) : d.targets(d.operand(0), type_of<Part>());
  if (parts.size() != kParts) throw Unsupported("{} parts", parts.size());
  d.instruction.slots[0] = packs ? d.target(0, type_of<Whole>()) : d.source(1, type_of<Whole>());
  std::ranges::copy(parts, &d.instruction.slots[1]);
  const Handler pack = [](Warp& warp, const Instruction& in, Mask lanes) {
    Lanes<Whole> whole{};
    for (size_t part = 0; part < kParts; ++part) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        whole[lane] |= Whole{warp.get<Part>(in.slots[part + 1], lane)} << 8 * sizeof(Part) * part;
      }
    }
    warp.set(in.slots[0], whole, lanes);
  };
  const Handler unpack = [](Warp& warp, const Instruction& in, Mask lanes) {
    const Lanes<Whole> whole = warp.values<Whole>(in.slots[0]);
    for (size_t part = 0; part < kParts; ++part) {
      Lanes<uint32_t> values;
      for (int lane = 0; lane < kWarpSize; ++lane)
        values[lane] = static_cast<Part>(whole[lane] >> 8 * sizeof(Part) * part);
      warp.set(in.slots[part + 1], values, lanes);
    }
  };
  d.instruction.run = packs ? pack : unpack;
  return true;
}

// Clocks only count how often they are read, in large steps, so that a loop that waits on one ends.
template <class T>
void read_clock(Warp& warp, const Instruction& in, Mask lanes) {
  constexpr uint64_t kStep = 1000;
  Lanes<T> now;
  now.fill(++warp.cluster.progress * kStep);
  warp.set(in.slots[0], now, lanes);
}

bool decode_mov(Decoder& d) {
  const Type type = d.take_type();
  const size_t parts = std::max(d.operand(0).parts.size(), d.operand(1).parts.size());
  if (parts > 1 && type.size == 8)
    return parts == 4 ? decode_pack<uint64_t, uint16_t>(d) : decode_pack<uint64_t, uint32_t>(d);
  if (parts > 1 && type.size == 4)
    return parts == 4 ? decode_pack<uint32_t, uint8_t>(d) : decode_pack<uint32_t, uint16_t>(d);

  d.instruction.slots[0] = d.target(0, type);
  const std::string_view name = d.operand(1).text;
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer") {
    d.instruction.run = type.size == 8 ? read_clock<uint64_t> : read_clock<uint32_t>;
    return true;
  }
  d.instruction.slots[1] = d.source(1, type);
  d.instruction.run =
      type.size == 8 ? handler_for([](uint64_t a) { return a; }) : handler_for([](uint32_t a) { return a; });
  if (type == kPredicate) {
    d.instruction.run = [](Warp& warp, const Instruction& in, Mask lanes) {
      warp.set_predicate(in.slots[0], warp.predicate(in.slots[1]), lanes);
    };
  }
  return true;
}

bool decode_cvta(Decoder& d) {
  const bool from_generic = d.take("to");
  const uint64_t window = window_of(d.take_space());
  if (d.take_type().size != 8) throw Unsupported("32-bit generic addresses");
  d.instruction.slots = {d.target(0, kB64), d.source(1, kB64), d.constant(from_generic ? -window : window, kB64)};
  d.instruction.run = handler_for([](uint64_t address, uint64_t shift) { return address + shift; });
  return true;
}

bool decode_isspacep(Decoder& d) {
  const Slot result = d.target(0, kPredicate);
  const Slot address = d.source(1, kB64);
  const uint64_t window = window_of(d.take_space());
  d.run([=](Warp& warp, const Instruction&, Mask lanes) {
    Mask inside = 0;
    for (const int lane : each(lanes))
      inside |= warp.get<uint64_t>(address, lane) >> 56 == window >> 56 ? bit(lane) : 0;
    warp.set_predicate(result, inside, lanes);
  });
  return true;
}

// The address of the same shared variable in another block of the cluster.
bool decode_mapa(Decoder& d) {
  d.take_space();
  if (d.take_type().size == 4)
    return lanewise(d, [](uint32_t address, uint32_t rank) { return in_block(rank, address); });
  return lanewise(d, [](uint64_t address, uint32_t rank) { return address >> 32 << 32 | in_block(rank, address); });
}

}  // namespace

SpecialValue special_value(std::string_view name) {
  using W = const Warp&;
  const std::map<std::string_view, SpecialValue> values{
      {"%tid",
       [](W w, int lane, int axis) { return w.cluster.launch.block.position_of(w.index * kWarpSize + lane)[axis]; }},
      {"%ntid", [](W w, int, int axis) { return w.cluster.launch.block[axis]; }},
      {"%ctaid", [](W w, int, int axis) { return w.block.position[axis]; }},
      {"%nctaid", [](W w, int, int axis) { return w.cluster.launch.grid[axis]; }},
      {"%laneid", [](W, int lane, int) -> uint32_t { return lane; }},
      {"%warpid", [](W w, int, int) -> uint32_t { return w.index; }},
      {"%smid", [](W w, int, int) { return w.block.rank; }},
      {"WARP_SZ", [](W, int, int) -> uint32_t { return kWarpSize; }},
      {"%lanemask_eq", [](W, int lane, int) { return bit(lane); }},
      {"%lanemask_lt", [](W, int lane, int) { return bit(lane) - 1; }},
      {"%lanemask_le", [](W, int lane, int) { return 2 * bit(lane) - 1; }},
      {"%lanemask_ge", [](W, int lane, int) { return ~(bit(lane) - 1); }},
      {"%lanemask_gt", [](W, int lane, int) { return ~(2 * bit(lane) - 1); }},
      {"%dynamic_smem_size", [](W w, int, int) { return w.cluster.launch.dynamic_shared_bytes; }},
      {"%clusterid", [](W w, int, int axis) { return divided(w.block.position, w.cluster.launch.cluster)[axis]; }},
      {"%nclusterid",
       [](W w, int, int axis) { return divided(w.cluster.launch.grid, w.cluster.launch.cluster)[axis]; }},
      {"%cluster_ctaid", [](W w, int, int axis) { return w.cluster.launch.cluster.position_of(w.block.rank)[axis]; }},
      {"%cluster_nctaid", [](W w, int, int axis) { return w.cluster.launch.cluster[axis]; }},
      {"%cluster_ctarank", [](W w, int, int) { return w.block.rank; }},
      {"%cluster_nctarank", [](W w, int, int) -> uint32_t { return w.cluster.blocks.size(); }},
  };
  if (!values.contains(name)) throw Unsupported("the operand {}", name);
  return values.at(name);
}

bool decode_move(Decoder& d) {
  if (d.opcode() == "mov") return decode_mov(d);
  if (d.opcode() == "cvta") return decode_cvta(d);
  if (d.opcode() == "isspacep") return decode_isspacep(d);
  if (d.opcode() == "mapa") return decode_mapa(d);
  if (d.opcode() != "selp") return false;
  if (d.take_type().size == 8) return lanewise(d, [](uint64_t a, uint64_t b, bool first) { return first ? a : b; });
  return lanewise(d, [](uint32_t a, uint32_t b, bool first) { return first ? a : b; });
}

}  // namespace gpusim
