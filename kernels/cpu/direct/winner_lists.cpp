// Vectors of filters turn the saved winners into corners, and a scalar loop without branches leaves out the zeros.
#include "kernels/cpu/direct/winner_lists.h"

#include <bit>
#include <numeric>

#include "kernels/cpu/conv_algorithm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/direct/winner_lists.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using namespace cpu;
using Few = CappedTag<float, WinnerLists::kFiltersAtOnce>;
using FewInts = RebindToSigned<Few>;
constexpr int64_t kFew = MaxLanes(Few());

// Fills the slots with the gated gradients and the corners of kFew filters, and returns the gradients' sums.
Vec<Few> decode(const WinnerLists::Source& source, int64_t filter, float* gradients, int32_t* corners) {
  const Few tag;
  const FewInts ints;
  const auto [places, y, dy, winners, pool_width, steps] = source;
  // With winner = row * pool_width + col, this is row * steps.h + col * steps.w. The quotient is exact for a byte.
  const auto reciprocal = Set(ints, ceil_div(1 << 16, pool_width));
  const auto per_winner = Set(ints, steps.w);
  const auto per_row = Set(ints, steps.h - pool_width * steps.w);
  auto sum = Zero(tag);
  for (const WinnerLists::Place& place : places) {
    auto gradient = LoadU(tag, dy + place.element + filter);
    if (y != nullptr) gradient = IfThenZeroElse(Le(LoadU(tag, y + place.element + filter), Zero(tag)), gradient);
    sum = Add(sum, gradient);
    const auto winner = PromoteTo(ints, LoadU(Rebind<uint8_t, Few>(), winners + place.element + filter));
    const auto row = ShiftRight<16>(Mul(winner, reciprocal));
    const auto corner = Add(Set(ints, place.corner), Add(Mul(winner, per_winner), Mul(row, per_row)));
    Store(gradient, tag, gradients + place.slot * kFew);
    Store(corner, ints, corners + place.slot * kFew);
  }
  return sum;
}

// Overlapping pools often have the same winner. Each takes over the gradients of the earlier neighbours that share it.
void merge_repeats(std::span<const WinnerLists::Place> places, int64_t width, float* gradients,
                   const int32_t* corners) {
  const Few tag;
  const FewInts ints;
  for (int64_t i = 1; i < std::ssize(places); ++i) {
    const auto corner = Load(ints, corners + places[i].slot * kFew);
    auto gradient = Load(tag, gradients + places[i].slot * kFew);
    for (const int64_t back : {width + 1, width, width - 1, int64_t{1}}) {
      if (back > i || back == 0) continue;
      const int64_t other = places[i - back].slot * kFew;
      const auto same = RebindMask(tag, Eq(corner, Load(ints, corners + other)));
      const auto theirs = Load(tag, gradients + other);
      gradient = Add(gradient, IfThenElseZero(same, theirs));
      Store(IfThenZeroElse(same, theirs), tag, gradients + other);
    }
    Store(gradient, tag, gradients + places[i].slot * kFew);
  }
}

void fill_lists(const Conv& conv, const WinnerLists::Source& source, int64_t width, const WinnerLists::Memory& memory) {
  const auto [capacity, gradients, corners, lists, counts, sums] = memory;
  const bool pools_overlap = conv.pool.size.h > conv.pool.stride.h || conv.pool.size.w > conv.pool.stride.w;
  const int64_t slots = std::ssize(source.places);
  for (int64_t first = 0; first < conv.filters; first += kFew) {
    StoreU(decode(source, first, gradients, corners), Few(), sums + first);
    if (pools_overlap) merge_repeats(source.places, width, gradients, corners);
    for (int64_t lane = 0; lane < std::min(kFew, conv.filters - first); ++lane) {
      Winner* list = lists + (first + lane) * capacity;
      int64_t count = 0;
#pragma GCC unroll 4
      for (int64_t i = lane; i < slots * kFew; i += kFew) {
        const auto bits = std::bit_cast<uint32_t>(gradients[i]);
        list[count] = {corners[i], std::bit_cast<float>(bits)};
        count += bits != 0 ? 1 : 0;
      }
      counts[first + lane] = count;
    }
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(fill_lists);

namespace cpu {
namespace {

// A step that visits each of `count` slots once and keeps neighbours apart, as leaves on a stem do.
int64_t golden_step(int64_t count) {
  int64_t step = count * 382 / 1000;
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace

WinnerLists::WinnerLists(const Conv& conv, int64_t pixels, Carver& memory)
    : conv_(conv),
      places_(memory.take<Place>(pixels)),
      memory_{.capacity = pixels,
              .gradients = memory.take<float>(pixels * kFiltersAtOnce),
              .corners = memory.take<int32_t>(pixels * kFiltersAtOnce),
              .lists = memory.take<Winner>(pixels * conv.filters),
              .counts = memory.take<int64_t>(conv.filters),
              .sums = memory.take<float>(pitch_of(conv.filters))} {}

void WinnerLists::collect(const Region& region, int64_t pitch, const ConvViews& views, View dy) const {
  const Images out = conv_.out();
  const Region copy = region.under(conv_.pool).under(conv_.window);
  const int64_t line = copy.cols.size() * pitch;
  const Extent steps(conv_.window.stride.h * line, conv_.window.stride.w * pitch);

  const int64_t count = region.pixels();
  const int64_t step = golden_step(count);
  Place* place = places_;
  for (int64_t n = 0, slot = 0; n < region.images.size(); ++n) {
    for (int64_t p = 0; p < region.rows.size(); ++p) {
      for (int64_t q = 0; q < region.cols.size(); ++q, slot += slot + step < count ? step : step - count) {
        const int64_t corner =
            n * copy.rows.size() * line + p * conv_.pool.stride.h * steps.h + q * conv_.pool.stride.w * steps.w;
        *place++ = {out.pixel(region.images.begin + n, region.rows.begin + p, region.cols.begin + q) * dy.pitch,
                    static_cast<int32_t>(corner), static_cast<int32_t>(slot)};
      }
    }
  }
  const Source source{.places = std::span(places_, count),
                      .y = conv_.act == Act::relu ? views.y.row() : nullptr,
                      .dy = dy.row(),
                      .winners = winners_in(conv_, views.saved).row<uint8_t>(),
                      .pool_width = conv_.pool.size.w,
                      .steps = steps};
  HWY_DYNAMIC_DISPATCH(fill_lists)(conv_, source, region.cols.size(), memory_);
}

}  // namespace cpu
}  // namespace ringlet
#endif
