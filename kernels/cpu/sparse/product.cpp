// A row's sums stay in registers while the loop runs over its elements. Bound by loads: one for each multiply-add.
#include "kernels/cpu/sparse/product.h"

#include <array>
#include <utility>

#include "kernels/cpu/blocking/caches.h"
#include "kernels/cpu/blocking/parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sparse/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using namespace cpu;
using namespace cpu::sparse;

HWY_INLINE void fetch_some(Runs& ahead, int64_t lines) {
  if (ahead.empty()) return;
  std::span<const std::byte>& run = ahead.front();
  for (int64_t i = 0; i < lines; ++i) prefetch_to_l2(run.data() + i * kLineBytes);
  if (std::ssize(run) > lines * kLineBytes) {
    run = run.subspan(lines * kLineBytes);
  } else {
    ahead = ahead.subspan(1);
  }
}

template <int kVectors, Pass kPass>
void multiply_vectors(const Product& product, int64_t first, Runs& ahead) {
  constexpr bool kToFilters = kPass == Pass::weight_gradient;
  constexpr int64_t kLinesPerRow = kToFilters ? 8 : 2;  // A filter has many more winners than a corner.
  const Floats tag;
  float* filters = product.filters + first * kLanes;
  float* patch[kVectors];
  for (int i = 0; i < kVectors; ++i) patch[i] = product.piece + product.places[first + i];

  const SparseMatrix::Element* elements = product.dz.elements;
  const SparseMatrix::Element* element = elements;
  for (const SparseMatrix::Row row : std::span(product.dz.rows, product.dz.count)) {
    fetch_some(ahead, kLinesPerRow);
    Vec<Floats> sums[kVectors];
    for (int i = 0; i < kVectors; ++i) sums[i] = Zero(tag);
    for (; element != elements + row.end; ++element) {
      const auto gradient = Set(tag, element->value);
      const float* filter = filters + element->column;
      for (int i = 0; i < kVectors; ++i) {
        sums[i] = MulAdd(gradient, LoadU(tag, kToFilters ? patch[i] + element->column : filter + i * kLanes), sums[i]);
      }
    }
    float* filter = filters + row.offset;
    for (int i = 0; i < kVectors; ++i) {
      store_or_add(sums[i], tag, kToFilters ? filter + i * kLanes : patch[i] + row.offset, true);
    }
  }
}

template <Pass kPass, int... kIndices>
constexpr auto kernels_by_size(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array{&multiply_vectors<kIndices + 1, kPass>...};
}

// A sweep over dz takes as many of the patch's vectors as fit the registers, and all sweeps about equally many.
void multiply_in_parts(const Product& product, Pass pass, Runs& ahead) {
  constexpr std::make_integer_sequence<int, kMostSummedVectors> kSizes;
  static constexpr auto kToFilters = kernels_by_size<Pass::weight_gradient>(kSizes);
  static constexpr auto kToPatches = kernels_by_size<Pass::data_gradient>(kSizes);
  const int64_t vectors = std::ssize(product.places);
  for (int64_t i = 0, parts = ceil_div(vectors, kMostSummedVectors); i < parts; ++i) {
    const Span part = share_of(vectors, parts, i);
    (pass == Pass::weight_gradient ? kToFilters : kToPatches)[part.size() - 1](product, part.begin, ahead);
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(multiply_in_parts);

void cpu::sparse::multiply(const Product& product, Pass pass, Runs& ahead) {
  HWY_DYNAMIC_DISPATCH(multiply_in_parts)(product, pass, ahead);
}

}  // namespace ringlet
#endif
