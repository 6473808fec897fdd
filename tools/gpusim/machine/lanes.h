// A warp's 32 threads are its lanes. One instruction is carried out for all of them in one loop.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace gpusim {

constexpr int kWarpSize = 32;

using Mask = uint32_t;  // A bit for each lane.
constexpr Mask kAllLanes = ~Mask{0};

template <class T>
using Lanes = std::array<T, kWarpSize>;

constexpr Mask bit(int lane) { return Mask{1} << lane; }
constexpr bool has(Mask lanes, int lane) { return (lanes >> lane & 1) != 0; }
constexpr int first_lane(Mask lanes) { return std::countr_zero(lanes); }

// for (int lane : each(lanes)) visits the lanes of a mask in rising order.
struct LaneRange {
  Mask rest;

  LaneRange begin() const { return *this; }
  static LaneRange end() { return {0}; }
  int operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LaneRange&) const = default;
};

inline LaneRange each(Mask lanes) { return {lanes}; }

}  // namespace gpusim
