// cp.async.bulk: one thread has the tensor memory accelerator copy a run of bytes, or a box of a tensor.
#include <span>

#include "tools/gpusim/instructions/decoder.h"
#include "tools/gpusim/instructions/floating.h"
#include "tools/gpusim/instructions/mbarrier.h"
#include "tools/gpusim/machine/access.h"
#include "tools/gpusim/machine/counters.h"
#include "tools/gpusim/tensor_map.h"

namespace gpusim {
namespace {

constexpr uint32_t kBoxAlignment = 128;
constexpr uint32_t kMapAlignment = 64;

using Position = std::array<int64_t, kMaxTensorRank>;

// Rows that lie one after another in shared memory. Of each, only a part may be inside the tensor.
struct Box {
  struct Row {
    uint64_t address = 0;  // Of the part inside.
    uint32_t start = 0;    // Where that part begins, in bytes.
    uint32_t length = 0;
  };

  std::vector<Row> rows;
  uint32_t row_bytes = 0;
  uint32_t swizzle_bytes = 0;
  bool rounds_to_tf32 = false;
};

struct Operands {
  bool loads;
  Address shared;
  Address global;                 // Or the tensor map.
  std::vector<Slot> coordinates;  // Empty for a run of bytes.
  Slot size = 0;
  bool is_im2col = false;
  std::vector<Slot> offsets;  // Of the filter's tap.
  Address mbarrier;
  std::optional<Slot> multicast;
};

Box::Row row_at(const TensorMap& map, const Position& position) {
  const int64_t first = std::max<int64_t>(position[0], 0);
  const int64_t end = std::min(position[0] + map.box[0], int64_t{map.last[0]} + 1);
  if (first >= end) return {};
  uint64_t address = map.address + first * map.strides[0];
  for (int axis = 1; axis < map.rank; ++axis) {
    if (position[axis] < 0 || position[axis] > map.last[axis]) return {};
    address += position[axis] * map.strides[axis];
  }
  return {address, static_cast<uint32_t>((first - position[0]) * map.strides[0]),
          static_cast<uint32_t>((end - first) * map.strides[0])};
}

std::vector<Box::Row> tiled_rows(const TensorMap& map, const Position& corner) {
  std::vector<Box::Row> rows;
  for (Position position = corner;;) {
    rows.push_back(row_at(map, position));
    int axis = 1;
    for (; axis < map.rank && (position[axis] += map.steps[axis]) >= corner[axis] + map.box[axis]; ++axis)
      position[axis] = corner[axis];
    if (axis == map.rank) return rows;
  }
}

// The filter's corner walks through the bounding box, line by line and image by image; the tap is offset from it.
std::vector<Box::Row> im2col_rows(const TensorMap& map, Position corner, const Position& tap) {
  std::vector<Box::Row> rows;
  for (int pixel = 0; pixel < map.box[1]; ++pixel) {
    Position position;
    std::ranges::transform(corner, tap, position.begin(), std::plus{});
    rows.push_back(row_at(map, position));
    for (int axis = 1;
         (corner[axis] += map.steps[axis]) > int64_t{map.last[axis]} + map.upper[axis] && axis < map.rank - 1; ++axis) {
      corner[axis] = map.lower[axis];
    }
  }
  return rows;
}

Box box_of(const Accessor& who, int lane, const Operands& operands) {
  Warp& warp = who.warp;
  const uint64_t address = addresses_of(warp, operands.global)[lane];
  if (operands.coordinates.empty()) {
    const auto size = warp.get<uint32_t>(operands.size, lane);
    check_alignment(lane, address, kChunkBytes, "a bulk copy");
    if (size % kChunkBytes != 0)
      throw Fault(lane, "misaligned size: a bulk copy of {} bytes needs a multiple of 16", size);
    return {.rows = {{address, 0, size}}, .row_bytes = size};
  }

  TensorMap map;
  check_alignment(lane, address, kMapAlignment, "a tensor map");
  if (address >> 32 == kLocalWindow >> 32)
    throw Fault(lane, "a tensor map in local memory; pass it as const __grid_constant__");
  read_bytes(who, lane, address, sizeof map, &map);
  if (map.magic != TensorMap::kMagic || map.rank != operands.coordinates.size() ||
      map.is_im2col != operands.is_im2col) {
    throw Fault(lane, "{:#x} is no {} tensor map of rank {}", address, operands.is_im2col ? "im2col" : "tiled",
                operands.coordinates.size());
  }
  Position corner{};
  Position tap{};
  for (int axis = 0; axis < map.rank; ++axis) corner[axis] = warp.get<int32_t>(operands.coordinates[axis], lane);
  for (size_t index = 0; index < operands.offsets.size(); ++index)
    tap[index + 1] = warp.get<uint16_t>(operands.offsets[index], lane);
  check_alignment(lane, map.address + corner[0] * map.strides[0], kChunkBytes, "a box");
  if (!operands.loads && std::ranges::min(corner) < 0)
    throw Fault(lane, "out of bounds: a TMA store at a negative coordinate");
  return {map.is_im2col ? im2col_rows(map, corner, tap) : tiled_rows(map, corner),
          static_cast<uint32_t>(map.box[0] * map.strides[0]), map.swizzle_bytes, map.rounds_to_tf32};
}

// Calls move(addresses, lanes, first chunk) for the box's 16-byte chunks in shared memory, 32 at a time.
template <class Move>
void for_chunks(const Box& box, uint32_t base, int lane, const Move& move) {
  const size_t chunks = box.rows.size() * box.row_bytes / kChunkBytes;
  for (size_t first = 0; first < chunks; first += kWarpSize) {
    Lanes<uint32_t> addresses;
    for (int i = 0; i < kWarpSize; ++i)
      addresses[i] = swizzled(offset_in_block(base) + (first + i) * kChunkBytes, box.swizzle_bytes);
    try {
      move(addresses, chunks - first >= kWarpSize ? kAllLanes : bit(static_cast<int>(chunks - first)) - 1, first);
    } catch (Fault& fault) {
      fault.lane = lane;
      throw;
    }
  }
}

void round_to_tf32(std::vector<uint8_t>& bytes) {
  for (uint32_t& word : std::span(reinterpret_cast<uint32_t*>(bytes.data()), bytes.size() / 4)) {
    word = nearest_tf32_bits(std::bit_cast<float>(word));
  }
}

void load_box(Warp& warp, const Instruction& in, int lane, const Operands& operands, const Box& box, uint32_t base) {
  std::vector<uint8_t> bytes(box.rows.size() * box.row_bytes);  // What is outside the tensor reads as zero.
  for (size_t index = 0; index < box.rows.size(); ++index) {
    const Box::Row& row = box.rows[index];
    if (row.length == 0) continue;
    read_bytes(by_warp(warp, in), lane, row.address, row.length, &bytes[index * box.row_bytes + row.start]);
    count_fetched_range(row.address, row.length, in.details->counts);
  }
  if (box.rounds_to_tf32) round_to_tf32(bytes);

  const auto mbarrier = static_cast<uint32_t>(addresses_of(warp, operands.mbarrier)[lane]);
  const Mask ranks =
      operands.multicast ? warp.get<uint16_t>(*operands.multicast, lane) : bit(block_at(warp, lane, base).rank);
  Timeline& timeline = warp.cluster.timeline;
  for (const int rank : each(ranks)) {
    Mbarrier& barrier = mbarrier_at(warp, lane, in_block(rank, mbarrier));
    const uint32_t agent =
        barrier.last_load == 0 ? timeline.add_agent(Agent::tma_load, &warp) : timeline.agent_of[barrier.last_load];
    barrier.last_load = timeline.begin_epoch(agent);
    for_chunks(box, base, lane, [&](const Lanes<uint32_t>& addresses, Mask chunks, size_t first) {
      warp.cluster.blocks[rank].shared.store({warp, in, barrier.last_load}, addresses, chunks, kChunkBytes,
                                             &bytes[first * kChunkBytes]);
    });
    barrier.gathering.finished.learn(agent, barrier.last_load);
    update_mbarrier(warp, lane, barrier, 0, -std::ssize(bytes));
  }
}

void store_box(Warp& warp, const Instruction& in, int lane, const Box& box, uint32_t base) {
  const Accessor who{warp, in, warp.tma_stores.issue(warp, bit(lane))};
  std::vector<uint8_t> bytes(box.rows.size() * box.row_bytes);
  for_chunks(box, base, lane, [&](const Lanes<uint32_t>& addresses, Mask chunks, size_t first) {
    for (const int chunk : each(chunks)) {  // What falls outside the tensor need not have been written.
      const size_t offset = (first + chunk) * kChunkBytes;
      if (offset % box.row_bytes >= box.rows[offset / box.row_bytes].length) chunks &= ~bit(chunk);
    }
    warp.block.shared.load(who, addresses, chunks, kChunkBytes, &bytes[first * kChunkBytes]);
  });
  for (size_t index = 0; index < box.rows.size(); ++index) {
    const Box::Row& row = box.rows[index];
    if (row.length != 0) write_global_bytes(who, lane, row.address, row.length, &bytes[index * box.row_bytes]);
  }
}

// To shared memory: [shared], [global or map, {coordinates}] {, size}, [mbarrier] {, {offsets}} {, blocks} {, hint}
// To global memory: [global or map, {coordinates}], [shared] {, size} {, hint}
bool decode_bulk_copy(Decoder& d) {
  const bool is_tensor = d.take("tensor");
  d.ignore({"1d", "2d", "3d", "4d", "5d", "tile", "L2::cache_hint", "mbarrier::complete_tx::bytes", "bulk_group"});
  const Space to = d.take_space();
  if (to == d.take_space()) throw Unsupported("a copy within one state space");

  Operands operands{.loads = to == Space::shared};
  const Operand& global = d.operand(operands.loads ? 1 : 0);
  operands.shared = d.address(d.operand(operands.loads ? 0 : 1), Space::shared);
  operands.global = d.address(global, Space::global);
  size_t next = 2;
  if (is_tensor) {
    operands.coordinates = d.sources(global.parts.at(1), kB32);
  } else {
    operands.size = d.source(next++);
  }
  if (operands.loads) operands.mbarrier = d.address(d.operand(next++), Space::shared);
  if (d.take("im2col")) operands.offsets = d.sources(d.operand(next++), kB16);
  operands.is_im2col = d.take("im2col_no_offs") || !operands.offsets.empty();
  if (d.take("multicast::cluster")) operands.multicast = d.source(next, kB16);

  d.run([operands](Warp& warp, const Instruction& in, Mask lanes) {
    warp.end_epoch();  // The copy comes after what the warp has done so far.
    for (const int lane : each(lanes)) {
      const auto base = static_cast<uint32_t>(addresses_of(warp, operands.shared)[lane]);
      check_alignment(lane, base, operands.coordinates.empty() ? kChunkBytes : kBoxAlignment,
                      "a TMA copy's shared memory");
      const Box box = box_of(by_warp(warp, in), lane, operands);
      if (operands.loads) {
        load_box(warp, in, lane, operands, box, base);
      } else {
        store_box(warp, in, lane, box, base);
      }
    }
  });
  return true;
}

}  // namespace

bool decode_tma(Decoder& d) {
  if (d.opcode() != "cp" || !d.take("async") || !d.take("bulk")) return false;
  Instruction& in = d.instruction;
  if (d.take("commit_group")) {
    in.run = [](Warp& warp, const Instruction&, Mask lanes) { warp.tma_stores.commit(lanes); };
  } else if (d.take("wait_group")) {
    d.ignore({"read"});
    in.mode = d.number(0);
    in.run = [](Warp& warp, const Instruction& in, Mask lanes) { warp.tma_stores.wait(warp, lanes, in.mode); };
  } else if (d.take("prefetch")) {
    d.ignore({"tensor", "1d", "2d", "3d", "4d", "5d", "L2", "global", "tile", "im2col", "L2::cache_hint"});
    in.run = do_nothing;
  }
  return in.run != nullptr || decode_bulk_copy(d);
}

}  // namespace gpusim
