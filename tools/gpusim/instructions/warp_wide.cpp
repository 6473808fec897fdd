// Instructions in which the lanes of a warp exchange values. None of them orders accesses to memory.
#include "tools/gpusim/instructions/decoder.h"

namespace gpusim {
namespace {

// Binds the member mask, which is the last operand, and runs `body` once all the members have come.
template <class Body>
bool when_gathered(Decoder& d, Body body) {
  d.ignore({"sync"});
  d.run([body, members = d.source(d.operand_count() - 1)](Warp& warp, const Instruction& in, Mask lanes) {
    const Lanes<Mask> masks = warp.values<Mask>(members);
    Mask everyone = 0;
    for (const int lane : each(lanes)) {
      if (!has(masks[lane], lane)) throw Fault(lane, "the thread is not in its own member mask {:#010x}", masks[lane]);
      everyone |= masks[lane];
    }
    if (warp.gather(in, lanes, everyone)) body(warp, lanes, masks);
  });
  return true;
}

// The value and the optional predicate of a destination "d|p".
std::pair<Slot, Slot> value_and_predicate(Decoder& d) {
  const Operand& result = d.operand(0);
  if (result.parts.size() == 2) return {d.target(result.parts[0], kB32), d.target(result.parts[1], kPredicate)};
  return {d.target(0), d.target({.kind = Operand::name, .text = "_"}, kPredicate)};
}

bool decode_shuffle(Decoder& d) {
  enum Mode : uint8_t { kUp, kDown, kButterfly, kIndex };
  const std::string_view name = d.take_one_of({"up", "down", "bfly", "idx"});
  const Mode mode = name == "up" ? kUp : name == "down" ? kDown : name == "bfly" ? kButterfly : kIndex;
  d.take_type();
  const auto results = value_and_predicate(d);
  const std::array inputs{d.source(1), d.source(2), d.source(3)};
  return when_gathered(d, [=](Warp& warp, Mask lanes, const Lanes<Mask>&) {
    Lanes<uint32_t> result{};
    Mask in_range = 0;
    for (const int lane : each(lanes)) {
      const int b = warp.get<int>(inputs[1], lane) & 31;
      const int clamp = warp.get<int>(inputs[2], lane) & 31;
      const int segment = warp.get<int>(inputs[2], lane) >> 8 & 31;
      const int limit = (lane & segment) | (clamp & ~segment);
      const int from = std::array{lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)}[mode];
      const bool valid = mode == kUp ? from >= limit : from <= limit;
      // A lane that does not take part has no defined value. All ones is NaN, and so gets noticed.
      result[lane] = valid && !has(lanes, from) ? ~0U : warp.get<uint32_t>(inputs[0], valid ? from : lane);
      in_range |= valid ? bit(lane) : 0;
    }
    warp.set(results.first, result, lanes);
    warp.set_predicate(results.second, in_range, lanes);
  });
}

bool decode_vote(Decoder& d) {
  const std::string_view mode = d.take_one_of({"all", "any", "uni", "ballot"});
  const Slot result = d.target(0, d.take_type());
  const Slot input = d.source(1, kPredicate);
  return when_gathered(d, [=](Warp& warp, Mask lanes, const Lanes<Mask>& members) {
    const Mask votes = warp.predicate(input);
    for (const int lane : each(lanes)) {
      const Mask voters = members[lane] & lanes;
      const Mask ayes = votes & voters;
      const bool outcome = mode == "any" ? ayes != 0 : ayes == voters || (mode == "uni" && ayes == 0);
      if (mode == "ballot") {
        warp.values<Mask>(result)[lane] = ayes;
      } else {
        warp.set_predicate(result, outcome ? kAllLanes : 0, bit(lane));
      }
    }
  });
}

bool decode_match(Decoder& d) {
  const bool needs_all = d.take_one_of({"any", "all"}) == "all";
  const Type type = d.take_type();
  const auto results = value_and_predicate(d);
  const Slot input = d.source(1, type);
  return when_gathered(d, [=](Warp& warp, Mask lanes, const Lanes<Mask>& members) {
    const auto value = [&](int lane) {
      return type.size == 8 ? warp.get<uint64_t>(input, lane) : warp.get<uint32_t>(input, lane);
    };
    Lanes<Mask> result{};
    for (const int lane : each(lanes)) {
      for (const int other : each(members[lane] & lanes)) result[lane] |= value(other) == value(lane) ? bit(other) : 0;
      if (needs_all && result[lane] != (members[lane] & lanes)) result[lane] = 0;
      warp.set_predicate(results.second, result[lane] != 0 ? kAllLanes : 0, bit(lane));
    }
    warp.set(results.first, result, lanes);
  });
}

bool decode_redux(Decoder& d) {
  const std::string_view op = d.take_one_of({"add", "min", "max", "and", "or", "xor"});
  const Type type = d.take_type();
  if (!type.is_integer()) throw Unsupported("the type");
  const Slot target = d.target(0);
  const Slot input = d.source(1);
  const auto combine = [op](int64_t a, int64_t b) {
    if (op == "min" || op == "max") return op == "min" ? std::min(a, b) : std::max(a, b);
    return op == "add" ? a + b : op == "and" ? a & b : op == "or" ? a | b : a ^ b;
  };
  return when_gathered(d, [=](Warp& warp, Mask lanes, const Lanes<Mask>& members) {
    const auto value = [&](int lane) {
      return type.kind == Type::signed_int ? int64_t{warp.get<int32_t>(input, lane)} : warp.get<uint32_t>(input, lane);
    };
    Lanes<uint32_t> result{};
    for (const int lane : each(lanes)) {
      int64_t total = value(lane);
      for (const int other : each(members[lane] & lanes & ~bit(lane))) total = combine(total, value(other));
      result[lane] = total;
    }
    warp.set(target, result, lanes);
  });
}

bool decode_elect(Decoder& d) {
  return when_gathered(d, [results = value_and_predicate(d)](Warp& warp, Mask lanes, const Lanes<Mask>& members) {
    for (const int lane : each(lanes)) {
      const int leader = first_lane(members[lane] & lanes);
      warp.values<int>(results.first)[lane] = leader;
      warp.set_predicate(results.second, bit(leader), bit(lane));
    }
  });
}

bool decode_activemask(Decoder& d) {
  d.instruction.slots[0] = d.target(0, d.take_type());
  d.instruction.run = [](Warp& warp, const Instruction& in, Mask lanes) {
    for (const int lane : each(lanes)) warp.values<Mask>(in.slots[0])[lane] = lanes;
  };
  return true;
}

}  // namespace

bool decode_warp_wide(Decoder& d) {
  const std::string_view op = d.opcode();
  if (op == "shfl") return decode_shuffle(d);
  if (op == "vote") return decode_vote(d);
  if (op == "match") return decode_match(d);
  if (op == "redux") return decode_redux(d);
  if (op == "elect") return decode_elect(d);
  return op == "activemask" && decode_activemask(d);
}

}  // namespace gpusim
