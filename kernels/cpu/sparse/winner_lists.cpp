// Vectors of filters turn the saved winners into corners, and a scalar loop without branches leaves out the zeros.
#include "kernels/cpu/sparse/winner_lists.h"

#include <bit>
#include <utility>

#include "kernels/cpu/blocking/parts.h"
#include "kernels/cpu/conv_algorithm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sparse/winner_lists.cpp"
#include <hwy/foreach_target.h>

#include "kernels/carver.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using namespace cpu;
using namespace cpu::sparse;
using Few = CappedTag<float, WinnerLists::kFiltersAtOnce>;
using FewInts = RebindToSigned<Few>;
constexpr int64_t kFew = MaxLanes(Few());

// Finds the gated gradients and the corners of kFew filters, and the gradients' sums.
void decode(const Conv& conv, const WinnerLists::Work& work, int64_t filter) {
  const Few tag;
  const FewInts ints;
  auto [places, width, steps, y, dy, winners, gradients, corners, sums] = work;
  const bool gated = is_relu(conv.act);
  // With winner = row * pool width + col, a corner is row * steps.h + col * steps.w. For a byte the quotient is exact.
  const auto reciprocal = Set(ints, ceil_div(1 << 16, conv.pool.size.w));
  const auto per_winner = Set(ints, steps.w);
  const auto per_row = Set(ints, steps.h - conv.pool.size.w * steps.w);
  auto sum = Zero(tag);
  for (const WinnerLists::Place& place : places) {
    const int64_t element = place.element + filter;
    auto gradient = LoadU(tag, dy + element);
    if (gated) gradient = relu_gradient(tag, LoadU(tag, y + element), gradient);
    sum = Add(sum, gradient);
    const auto winner = PromoteTo(ints, LoadU(Rebind<uint8_t, Few>(), winners + element));
    const auto row = ShiftRight<16>(Mul(winner, reciprocal));
    Store(Add(Set(ints, place.corner), Add(Mul(winner, per_winner), Mul(row, per_row))), ints, corners);
    Store(gradient, tag, gradients);
    corners += kFew;
    gradients += kFew;
  }
  StoreU(sum, tag, sums + filter);
}

// Overlapping pools often have the same winner. Each takes over the gradients of the earlier neighbours that share it.
void merge_repeats(const WinnerLists::Work& work) {
  const Few tag;
  const FewInts ints;
  float* gradients = work.gradients;
  for (int64_t i = 1; i < std::ssize(work.places); ++i) {
    const auto corner = Load(ints, work.corners + i * kFew);
    auto gradient = Load(tag, gradients + i * kFew);
    for (const int64_t other : {i - work.width - 1, i - work.width, i - work.width + 1, i - 1}) {
      if (other < 0 || other == i) continue;
      const auto same = RebindMask(tag, Eq(corner, Load(ints, work.corners + other * kFew)));
      const auto theirs = Load(tag, gradients + other * kFew);
      gradient = Add(gradient, IfThenElseZero(same, theirs));
      Store(IfThenZeroElse(same, theirs), tag, gradients + other * kFew);
    }
    Store(gradient, tag, gradients + i * kFew);
  }
}

void list_by_filter(const WinnerLists::Layout& layout, const WinnerLists::Work& work, SparseMatrix matrix) {
  const Conv& conv = layout.conv;
  const bool pools_overlap = conv.pool.size.h > conv.pool.stride.h || conv.pool.size.w > conv.pool.stride.w;
  int64_t count = 0;
  for (int64_t filter = 0; filter < conv.filters; ++filter) {
    if (filter % kFew == 0) {
      decode(conv, work, filter);
      if (pools_overlap) merge_repeats(work);
    }
#pragma GCC unroll 4
    for (int64_t i = filter % kFew; i < std::ssize(work.places) * kFew; i += kFew) {
      const auto bits = std::bit_cast<uint32_t>(work.gradients[i]);
      matrix.elements[count] = {work.corners[i], std::bit_cast<float>(bits)};
      count += bits != 0 ? 1 : 0;
    }
    matrix.rows[filter] = {static_cast<int32_t>(filter * layout.filter_floats), static_cast<int32_t>(count)};
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(list_by_filter);

namespace cpu::sparse {

WinnerLists::WinnerLists(const Layout& layout, Carver& memory) : layout_(layout) {
  const int64_t pixels = layout.largest.pixels();
  const int64_t filters = layout.conv.filters;
  const int64_t corners = corners_under(layout.largest);
  places_ = memory.take<Place>(pixels);
  work_.gradients = memory.take<float>(pixels * kFiltersAtOnce);
  work_.corners = memory.take<int32_t>(pixels * kFiltersAtOnce);
  work_.sums = memory.take<float>(pitch_of(filters));
  by_filter_ = {memory.take<SparseMatrix::Row>(filters), memory.take<SparseMatrix::Element>(pixels * filters), filters};
  by_corner_ = {memory.take<SparseMatrix::Row>(corners * layout.filter_groups),
                memory.take<SparseMatrix::Element>(pixels * filters)};
  cursors_ = memory.take<int32_t>(corners);
}

int64_t WinnerLists::corners_under(const Region& piece) const { return piece.before(layout_.conv).pixels(); }

SparseMatrix WinnerLists::by_filter(const Region& piece, const ConvViews& views, View dy) const {
  const Conv& conv = layout_.conv;
  const Images out = conv.out();
  const Region copy = piece.before(conv);
  const int64_t line = copy.cols.size() * layout_.pixel_floats;

  Work work = work_;
  work.places = std::span(places_, piece.pixels());
  work.width = piece.cols.size();
  work.steps = {conv.window.stride.h * line, conv.window.stride.w * layout_.pixel_floats};
  work.y = views.y.row();
  work.dy = dy.row();
  work.winners = winners_in(conv, views.saved).row<uint8_t>();
  Place* place = places_;
  for (int64_t n = 0; n < piece.images.size(); ++n) {
    for (int64_t p = 0; p < piece.rows.size(); ++p) {
      const int64_t pixel = out.pixel(piece.images.begin + n, piece.rows.begin + p, piece.cols.begin);
      const int64_t corner = n * copy.rows.size() * line + p * conv.pool.stride.h * work.steps.h;
      for (int64_t q = 0; q < work.width; ++q)
        *place++ = {(pixel + q) * dy.pitch, static_cast<int32_t>(corner + q * conv.pool.stride.w * work.steps.w)};
    }
  }
  HWY_DYNAMIC_DISPATCH(list_by_filter)(layout_, work, by_filter_);
  return by_filter_;
}

// A counting sort.
SparseMatrix WinnerLists::by_corner(const Region& piece, int64_t group) const {
  const Span filters = share_of(by_filter_.count, layout_.filter_groups, group);
  const int64_t first = filters.begin == 0 ? 0 : by_filter_.rows[filters.begin - 1].end;
  const int64_t corners = corners_under(piece);
  const int shift = std::countr_zero<uint64_t>(layout_.pixel_floats);
  const SparseMatrix::Element* elements = by_filter_.elements;
  int32_t* cursors = cursors_;

  std::fill_n(cursors, corners, 0);
  for (const auto& element : std::span(elements + first, elements + by_filter_.rows[filters.end - 1].end))
    ++cursors[element.column >> shift];

  SparseMatrix result{by_corner_.rows + group * corners, by_corner_.elements + first, 0};
  for (int32_t corner = 0, end = 0; corner < corners; ++corner) {
    const int32_t size = std::exchange(cursors[corner], end);
    end += size;
    result.rows[result.count] = {corner << shift, end};
    result.count += size > 0 ? 1 : 0;
  }

  int64_t i = first;
  for (const SparseMatrix::Row filter : std::span(by_filter_.rows + filters.begin, filters.size())) {
    for (; i < filter.end; ++i)
      result.elements[cursors[elements[i].column >> shift]++] = {filter.offset, elements[i].value};
  }
  return result;
}

}  // namespace cpu::sparse
}  // namespace ringlet
#endif
