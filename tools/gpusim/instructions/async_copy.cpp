// cp.async: each thread copies up to 16 bytes from global to shared memory, and waits for them later.
#include "tools/gpusim/instructions/decoder.h"
#include "tools/gpusim/instructions/mbarrier.h"
#include "tools/gpusim/machine/access.h"

namespace gpusim {
namespace {

bool decode_copy(Decoder& d) {
  d.ignore({"ca", "cg", "shared", "shared::cta", "global"});
  const size_t hints = d.take("L2::cache_hint") ? 1 : 0;
  d.take_starting("L2::");
  const Address to = d.address(d.operand(0), Space::shared);
  const Address from = d.address(d.operand(1), Space::global);
  const auto size = static_cast<uint32_t>(d.number(2));
  if (size != 4 && size != 8 && size != 16) throw Unsupported("a copy of {} bytes", size);

  // A fourth operand is the number of bytes to read, or a predicate that says to read none. The rest become zero.
  const bool has_fourth = d.operand_count() - hints > 3;
  const bool has_predicate = has_fourth && d.is_predicate(3);
  const Slot skip = has_predicate ? d.source(3, kPredicate) : d.constant(0, kPredicate);
  const Slot wanted = d.source(has_fourth && !has_predicate ? 3 : 2);
  d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
    const Accessor who{warp, in, warp.copies.issue(warp, lanes)};
    const Lanes<uint64_t> sources = addresses_of(warp, from);
    LaneBytes data{};
    Mask whole = 0;
    for (const int lane : each(lanes & ~warp.predicate(skip))) {
      const auto bytes = warp.get<uint32_t>(wanted, lane);
      if (bytes > size) throw Fault(lane, "out of bounds: cp.async reads {} bytes for a copy of {}", bytes, size);
      if (bytes == size) whole |= bit(lane);
      if (bytes == size || bytes == 0) continue;
      check_alignment(lane, sources[lane], size, "a read");
      read_bytes(who, lane, sources[lane], bytes, &data[lane * size]);
    }
    load(who, Space::global, sources, whole, size, data.data());
    store(who, Space::shared, addresses_of(warp, to), lanes, size, data.data());
  });
  return true;
}

// The mbarrier gets an arrival once the thread's copies so far are done. Without .noinc that arrival is an extra one.
bool decode_arrive(Decoder& d) {
  d.ignore({"arrive", "b64"});
  d.run([address = d.address(d.operand(0), d.take_space()), counts = d.take("noinc")](Warp& warp, const Instruction&,
                                                                                      Mask lanes) {
    const Lanes<uint64_t> addresses = addresses_of(warp, address);
    for (const int lane : each(lanes)) {
      Mbarrier& barrier = mbarrier_at(warp, lane, addresses[lane]);
      warp.copies.hand_over(warp.cluster.timeline, barrier.gathering);
      update_mbarrier(warp, lane, barrier, counts ? 1 : 0, 0);
    }
  });
  return true;
}

}  // namespace

bool decode_async_copy(Decoder& d) {
  if (d.opcode() != "cp" || d.has("bulk") || !d.take("async")) return false;
  if (d.take("mbarrier")) return decode_arrive(d);
  Instruction& in = d.instruction;
  if (d.take("commit_group")) {
    in.run = [](Warp& warp, const Instruction&, Mask lanes) { warp.copies.commit(lanes); };
  } else if (d.take("wait_group")) {
    in.mode = d.number(0);
    in.run = [](Warp& warp, const Instruction& in, Mask lanes) { warp.copies.wait(warp, lanes, in.mode); };
  } else if (d.take("wait_all")) {
    in.run = [](Warp& warp, const Instruction&, Mask lanes) {
      warp.copies.commit(lanes);
      warp.copies.wait(warp, lanes, 0);
    };
  }
  return in.run != nullptr || decode_copy(d);
}

}  // namespace gpusim
