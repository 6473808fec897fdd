// setp, set and testp.
#include "tools/gpusim/instructions/floating.h"
#include "tools/gpusim/instructions/lanewise.h"

namespace gpusim {
namespace {

// Two values stand in exactly one of these relations. A comparison is the set of those that it accepts.
enum Relation : uint32_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

uint32_t take_comparison(Decoder& d) {
  const std::string_view name = d.take_one_of({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu",
                                               "ltu", "leu", "gtu", "geu", "num", "nan"});
  if (name == "nan") return kUnordered;
  if (name == "num") return kLess | kEqual | kGreater;
  const uint32_t unordered = name.size() == 3 ? uint32_t{kUnordered} : 0;
  const std::string_view stem = name.substr(0, 2);
  if (stem == "eq") return kEqual | unordered;
  if (stem == "ne") return kLess | kGreater | unordered;
  if (stem == "lt" || stem == "lo") return kLess | unordered;
  if (stem == "le" || stem == "ls") return kLess | kEqual | unordered;
  if (stem == "gt" || stem == "hi") return kGreater | unordered;
  if (stem == "ge" || stem == "hs") return kGreater | kEqual | unordered;
  throw Unsupported("the comparison");
}

template <class T>
uint32_t relation(T a, T b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

// The lanes in which slots 1 and 2 stand in one of the relations in `mode`.
using Comparer = Mask (*)(Warp&, const Instruction&);

template <class T>
Mask compare(Warp& warp, const Instruction& in) {
  Mask result = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    result |= Mask{(relation(warp.get<T>(in.slots[1], lane), warp.get<T>(in.slots[2], lane)) & in.mode) != 0} << lane;
  }
  return result;
}

template <class Format, int kShift>
Mask compare_halves(Warp& warp, const Instruction& in) {
  Mask result = 0;
  for (const int lane : each(kAllLanes)) {
    const auto input = [&](int index) { return Format::widen(warp.get<uint32_t>(in.slots[index], lane) >> kShift); };
    result |= (relation(input(1), input(2)) & in.mode) != 0 ? bit(lane) : 0;
  }
  return result;
}

template <class T>
void plain_setp(Warp& warp, const Instruction& in, Mask lanes) {
  warp.set_predicate(in.slots[0], compare<T>(warp, in), lanes);
}

// What `set` writes for true, in one element of its result.
uint32_t truth_of(Type result, bool pair) {
  if (result.kind == Type::half) return F16::narrow(1.F);
  if (result.kind == Type::bfloat) return Bf16::narrow(1.F);
  if (result.kind == Type::floating) return std::bit_cast<uint32_t>(1.F);
  return pair ? 0xFFFF : ~0U;
}

bool decode_comparison(Decoder& d, bool is_set) {
  Instruction& in = d.instruction;
  const Type result_type = is_set ? d.take_type() : kPredicate;
  const Type type = d.take_type();
  d.take_flush();
  in.mode = take_comparison(d);
  const std::vector<Slot> results = d.targets(d.operand(0), result_type);
  in.slots = {results[0], d.source(1, type), d.source(2, type)};

  Comparer low = type.kind == Type::half ? compare_halves<F16, 0> : compare_halves<Bf16, 0>;
  const Comparer high = type.kind == Type::half ? compare_halves<F16, 16> : compare_halves<Bf16, 16>;
  const auto choose = [&]<class T>(T) {
    low = compare<T>;
    in.run = plain_setp<T>;
    return true;
  };
  if (type.kind == Type::floating) with_floating(type, choose);
  if (type.is_integer()) with_integer(type, choose);
  const std::string_view logic = d.take_one_of({"and", "or", "xor"});
  if (!is_set && !type.is_half() && logic.empty() && results.size() == 1) return true;

  // The second result is the comparison of the high halves, or else the opposite of the first.
  const bool pair = type.is_half() && type.size == 4;
  const Slot extra = logic.empty() ? d.constant(0, kPredicate) : d.source(3, kPredicate);
  const uint32_t truth = truth_of(result_type, pair);
  d.run([=](Warp& warp, const Instruction& in, Mask lanes) {
    const Mask other = warp.predicate(extra);
    std::array masks{low(warp, in), pair ? high(warp, in) : ~low(warp, in)};
    for (Mask& mask : masks) mask = logic == "and" ? mask & other : logic == "xor" ? mask ^ other : mask | other;
    if (!is_set) {
      for (size_t index = 0; index < results.size(); ++index) warp.set_predicate(results[index], masks[index], lanes);
      return;
    }
    for (const int lane : each(lanes)) {
      warp.values<uint32_t>(results[0])[lane] =
          (has(masks[0], lane) ? truth : 0) | (pair && has(masks[1], lane) ? truth << 16 : 0);
    }
  });
  return true;
}

template <class T>
bool decode_testp(Decoder& d) {
  const std::string_view test = d.take_one_of({"finite", "infinite", "number", "notanumber"});
  d.run([=, result = d.target(0, kPredicate), input = d.source(1, type_of<T>())](Warp& warp, const Instruction&,
                                                                                 Mask lanes) {
    Mask passed = 0;
    for (const int lane : each(lanes)) {
      const T a = warp.get<T>(input, lane);
      const bool passes = test == "finite"     ? std::isfinite(a)
                          : test == "infinite" ? std::isinf(a)
                                               : std::isnan(a) != (test == "number");
      passed |= passes ? bit(lane) : 0;
    }
    warp.set_predicate(result, passed, lanes);
  });
  return true;
}

}  // namespace

bool decode_compare(Decoder& d) {
  if (d.opcode() == "setp" || d.opcode() == "set") return decode_comparison(d, d.opcode() == "set");
  return d.opcode() == "testp" && with_floating(d.take_type(), [&]<class T>(T) { return decode_testp<T>(d); });
}

}  // namespace gpusim
