// wgmma: four warps multiply a 64-row A by a B in shared memory, and collect the sums later.
#include "tools/gpusim/instructions/fragments.h"
#include "tools/gpusim/tensor_map.h"

namespace gpusim {
namespace {

constexpr int kWarpsPerGroup = 4;
constexpr int kMaxColumns = 256;

// Where a matrix lies in shared memory. Its "lines" are the rows of A or the columns of B.
struct Descriptor {
  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint32_t swizzle_bytes;

  explicit Descriptor(uint64_t bits)
      : start((bits & 0x3FFF) * kChunkBytes),
        leading((bits >> 16 & 0x3FFF) * kChunkBytes),
        stride((bits >> 32 & 0x3FFF) * kChunkBytes),
        swizzle_bytes(std::array{0, 128, 64, 32}[bits >> 62]) {
    if ((bits >> 49 & 7) != 0) throw Fault(0, "not supported: a wgmma descriptor with a base offset");
  }

  // Where k is contiguous: the first or second 16 bytes of a line.
  uint32_t along_k(uint32_t line, uint32_t half) const {
    if (swizzle_bytes == 0) return start + line / 8 * stride + line % 8 * kChunkBytes + half * leading;
    return swizzled(start + line / 8 * stride + line % 8 * swizzle_bytes + half * kChunkBytes, swizzle_bytes);
  }

  // Where the lines are contiguous: element k of the lines from 8 * group on.
  uint32_t across_lines(uint32_t group, uint32_t k) const {
    if (swizzle_bytes == 0) return start + group * stride + k % 8 * kChunkBytes + k / 8 * leading;
    const uint32_t per_row = swizzle_bytes / kChunkBytes;
    return swizzled(
        start + group % per_row * kChunkBytes + group / per_row * leading + k % 8 * swizzle_bytes + k / 8 * stride,
        swizzle_bytes);
  }
};

// Reads the eight lines from 8 * group on, as [k][line].
TileB read_lines(const Accessor& who, Type type, const Descriptor& matrix, bool transposed, uint32_t group) {
  constexpr int kChunks = 16;
  Lanes<uint32_t> addresses{};
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    addresses[chunk] =
        transposed ? matrix.across_lines(group, chunk) : matrix.along_k(8 * group + chunk / 2, chunk % 2);
  }
  std::array<uint32_t, 4 * kChunks> words;
  who.warp.block.shared.load(who, addresses, bit(kChunks) - 1, kChunkBytes, reinterpret_cast<uint8_t*>(words.data()));
  TileB tile{};
  if (transposed) {
    for_each_element(type, words, [&](int index, float value) { tile[index / 8][index % 8] = value; });
    return tile;
  }
  for (int line = 0; line < 8; ++line) {
    for_each_element(type, {&words[8 * line], 8}, [&](int k, float value) { tile[k][line] = value; });
  }
  return tile;
}

struct Product {
  Type type;
  std::vector<Slot> sums;
  std::vector<Slot> a;  // Four registers, or a descriptor.
  Slot b = 0;
  Slot accumulates = 0;
  std::array<Slot, 4> zeros{};
  bool negates = false;
  bool transposes_a = false;
  bool transposes_b = false;
  std::vector<int> registers;  // Those of `sums` and `a`, which are in use until the wait.

  TileA read_a(const Accessor& who) const {
    Warp& warp = who.warp;
    if (a.size() > 1) return unpack_a(warp, type, a);
    TileA tile;
    const Descriptor matrix(warp.get<uint64_t>(a[0], 0));
    for (int half = 0; half < 2; ++half) {
      const TileB lines = read_lines(who, type, matrix, transposes_a, 2 * (warp.index % kWarpsPerGroup) + half);
      for (int row = 0; row < 8; ++row) {
        for (int k = 0; k < kMaxDepth; ++k) tile[8 * half + row][k] = lines[k][row];
      }
    }
    return tile;
  }

  // Run by the last warp to come, for all four.
  void run(const std::array<Warp*, kWarpsPerGroup>& group, const Accessor& last) const {
    const size_t blocks = sums.size() / 4;
    std::array<TileB, kMaxColumns / kTileColumns> tiles;
    const Descriptor matrix(last.warp.get<uint64_t>(b, 0));
    for (size_t block = 0; block < blocks; ++block) tiles[block] = read_lines(last, type, matrix, transposes_b, block);
    for (Warp* warp : group) {
      TileA tile = read_a({*warp, last.instruction, last.epoch});
      for (auto& row : tile) {
        for (float& value : row) value = negates ? -value : value;
      }
      for (size_t block = 0; block < blocks; ++block) {
        const Slot* earlier = warp->get<bool>(accumulates, 0) ? &sums[4 * block] : zeros.data();
        multiply_add(*warp, tile, tiles[block], 8 * elements_per_word(type), earlier, &sums[4 * block]);
      }
      for (const int reg : registers) warp->product_using[reg] = last.epoch;
    }
  }
};

void issue(Warp& warp, const Instruction& in, Mask lanes, const Product& product) {
  if (!gather_whole_warp(warp, in, lanes)) return;
  if (warp.product_using.empty()) throw Fault(0, "missing fence: a wgmma with no wgmma.fence before it");
  const size_t first = warp.index / kWarpsPerGroup * kWarpsPerGroup;
  if (first + kWarpsPerGroup > warp.block.warps.size())
    throw Fault(0, "a wgmma in a warpgroup of fewer than 128 threads");
  std::array<Warp*, kWarpsPerGroup> group;
  for (int index = 0; index < kWarpsPerGroup; ++index) group[index] = &warp.block.warps[first + index];

  warp.end_epoch();
  ++warp.cluster.progress;
  warp.product_at = &in;
  warp.send(lanes, &in + 1, Wait::barrier);
  if (std::ranges::count(group, &in, &Warp::product_at) < kWarpsPerGroup) return;

  const Epoch epoch = group[0]->products.issue(*group[0], kAllLanes);
  product.run(group, {warp, in, epoch});
  // One thread that has waited for the product may release its operands on behalf of all four warps.
  for (const Warp* member : group) warp.knowledge.merge(member->knowledge);
  for (Warp* member : group) {
    member->knowledge.merge(warp.knowledge);
    member->products.share(epoch);
    member->product_at = nullptr;
    member->wake(Wait::barrier);
  }
}

// sums, a, b, accumulates, sign of a, sign of b {, transposes a} {, transposes b}
bool decode_product(Decoder& d) {
  d.take_starting("m64n");
  const Type sum_type = d.take_type();
  Product product{.type = d.take_type()};
  if (sum_type != kF32 || d.take_type() != product.type || !is_tensor_core_input(product.type)) {
    throw Unsupported("a wgmma other than f32 sums of f16, bf16 or tf32");
  }
  const bool a_in_registers = d.operand(1).kind == Operand::list;
  product.sums = d.targets(d.operand(0), kF32);
  product.a = d.sources(d.operand(1), a_in_registers ? kB32 : kB64);
  product.b = d.source(2, kB64);
  product.accumulates = d.source(3, kPredicate);
  product.zeros.fill(d.constant(0, kB32));
  product.negates = d.number(4) != d.number(5);
  product.transposes_a = product.type.is_half() && !a_in_registers && d.number(6) != 0;
  product.transposes_b = product.type.is_half() && d.number(d.operand_count() - 1) != 0;
  for (const size_t index : {0, 1}) {
    for (const Operand& part : d.operand(index).parts) {
      if (part.kind == Operand::reg) product.registers.push_back(part.index);
    }
  }
  d.run([product](Warp& warp, const Instruction& in, Mask lanes) { issue(warp, in, lanes, product); });
  return true;
}

// nvcc copies sums from register to register while they are in flight, and leaves it to the assembler to drop the copy.
bool is_plain_copy(const Statement& statement) {
  return statement.opcode() == "mov" && statement.operands[0].kind == Operand::reg &&
         statement.operands[1].kind == Operand::reg;
}

void run_watched(Warp& warp, const Instruction& in, Mask lanes) {
  const Statement& statement = *in.details->statement;
  const Timeline& timeline = warp.cluster.timeline;
  if (!warp.product_using.empty() && is_plain_copy(statement)) {
    warp.product_using[statement.operands[0].index] = warp.product_using[statement.operands[1].index];
  } else if (!warp.product_using.empty()) {
    const auto check = [&](const Operand& part) {
      const Epoch epoch = part.kind == Operand::reg ? warp.product_using[part.index] : 0;
      if (epoch == 0 || warp.knowledge.finished.covers(timeline.agent_of[epoch], epoch)) return;
      throw Fault(first_lane(lanes), "asynchronous data used before its wait: {} uses a register of a wgmma in flight",
                  statement.mnemonic);
    };
    for (const Operand& operand : statement.operands) for_each_part(operand, check);
  }
  in.details->watched(warp, in, lanes);
}

}  // namespace

std::vector<bool> wgmma_registers(const Program& program) {
  std::vector<bool> watched(program.registers.size());
  for (const Statement& statement : program.statements) {
    if (statement.opcode() != "wgmma") continue;
    for (const Operand& operand : statement.operands) {
      for (const Operand& part : operand.parts) watched[part.index] = watched[part.index] || part.kind == Operand::reg;
    }
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Statement& statement : program.statements) {
      if (!is_plain_copy(statement) || !watched[statement.operands[1].index] || watched[statement.operands[0].index])
        continue;
      watched[statement.operands[0].index] = grew = true;
    }
  }
  return watched;
}

void watch_wgmma_registers(Kernel& kernel, const std::vector<bool>& watched) {
  for (Instruction& instruction : kernel.code) {
    const Statement& statement = *instruction.details->statement;
    bool touches = false;
    for (const Operand& operand : statement.operands) {
      for_each_part(operand, [&](const Operand& part) {
        touches = touches || (part.kind == Operand::reg && watched[part.index]);
      });
    }
    if (touches && statement.opcode() != "wgmma")
      instruction.details->watched = std::exchange(instruction.run, run_watched);
  }
}

bool decode_wgmma(Decoder& d) {
  if (d.opcode() != "wgmma") return false;
  d.ignore({"sync", "aligned"});
  Instruction& in = d.instruction;
  if (d.take("fence")) {
    in.run = [](Warp& warp, const Instruction& in, Mask lanes) {
      if (gather_whole_warp(warp, in, lanes)) warp.product_using.resize(warp.cluster.kernel.program.registers.size());
    };
  } else if (d.take("commit_group")) {
    in.run = [](Warp& warp, const Instruction& in, Mask lanes) {
      if (gather_whole_warp(warp, in, lanes)) warp.products.commit(lanes);
    };
  } else if (d.take("wait_group")) {
    in.mode = d.number(0);
    in.run = [](Warp& warp, const Instruction& in, Mask lanes) {
      if (gather_whole_warp(warp, in, lanes)) warp.products.wait(warp, lanes, in.mode);
    };
  }
  return in.run != nullptr || (d.take("mma_async") && decode_product(d));
}

}  // namespace gpusim
