// One warp's tensor-core instructions: mma.sync, and ldmatrix and stmatrix for moving its operands.
#include "tools/gpusim/instructions/fragments.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

constexpr uint32_t kRowBytes = 16;

bool decode_warp_product(Decoder& d) {
  d.ignore({"sync", "aligned", "row", "col"});
  const std::string_view shape = d.take_one_of({"m16n8k4", "m16n8k8", "m16n8k16"});
  const std::array types{d.take_type(), d.take_type(), d.take_type(), d.take_type()};  // Of d, a, b and c.
  const Type type = types[1];
  if (shape.empty() || types[0] != kF32 || types[3] != kF32 || !is_tensor_core_input(type)) {
    throw Unsupported("an mma other than m16n8 with f32 sums of f16, bf16 or tf32");
  }
  d.run([type, result = d.targets(d.operand(0), kF32), a = d.sources(d.operand(1), kB32),
         b = d.sources(d.operand(2), kB32),
         c = d.sources(d.operand(3), kF32)](Warp& warp, const Instruction& in, Mask lanes) {
    if (!gather_whole_warp(warp, in, lanes)) return;
    const int width = 4 * elements_per_word(type);
    TileB tile;  // A block's rows are B's columns.
    for (size_t block = 0; block < b.size(); ++block) {
      const uint32_t* words = warp.values<uint32_t>(b[block]).data();
      for (int column = 0; column < kTileColumns; ++column) {
        for_each_element(type, {words + 4 * column, 4},
                         [&](int k, float value) { tile[block * width + k][column] = value; });
      }
    }
    multiply_add(warp, unpack_a(warp, type, a), tile, width * static_cast<int>(b.size()), c.data(), result.data());
  });
  return true;
}

// An 8 x 8 matrix of 16-bit values has the same bytes in a register as in eight rows of memory.
Lanes<uint32_t> transposed(const Lanes<uint32_t>& matrix) {
  const auto in = std::bit_cast<std::array<uint16_t, 64>>(matrix);
  std::array<uint16_t, 64> out;
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 8; ++column) out[8 * row + column] = in[8 * column + row];
  }
  return std::bit_cast<Lanes<uint32_t>>(out);
}

// Lanes 8i to 8i + 7 give the addresses of the rows of matrix i.
bool decode_matrix_move(Decoder& d, bool loads) {
  d.ignore({"sync", "aligned", "m8n8", "b16", "x1", "x2", "x4"});
  const bool transposes = d.take("trans");
  const Address address = d.address(d.operand(loads ? 1 : 0), d.take_space());
  const std::vector<Slot> registers = loads ? d.targets(d.operand(0), kB32) : d.sources(d.operand(1), kB32);
  const Mask rows = kAllLanes >> (kWarpSize - 8 * registers.size());
  d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
    if (!gather_whole_warp(warp, in, lanes)) return;
    std::array<Lanes<uint32_t>, 4> matrices;
    auto* bytes = reinterpret_cast<uint8_t*>(matrices.data());
    warp.end_epoch();  // The lanes handle each other's rows, and wait for each other to do so.
    if (loads) load(by_warp(warp, in), address.space, addresses_of(warp, address), rows, kRowBytes, bytes);
    for (size_t index = 0; index < registers.size(); ++index) {
      Lanes<uint32_t>& values = warp.values<uint32_t>(registers[index]);
      const Lanes<uint32_t>& from = loads ? matrices[index] : values;
      (loads ? values : matrices[index]) = transposes ? transposed(from) : from;
    }
    if (!loads) store(by_warp(warp, in), address.space, addresses_of(warp, address), rows, kRowBytes, bytes);
  });
  return true;
}

}  // namespace

bool decode_mma(Decoder& d) {
  if (d.opcode() == "ldmatrix" || d.opcode() == "stmatrix") return decode_matrix_move(d, d.opcode() == "ldmatrix");
  return d.opcode() == "mma" && decode_warp_product(d);
}

}  // namespace gpusim
