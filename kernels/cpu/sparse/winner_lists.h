// The gradient behind a max-pool and ReLU as a sparse matrix, with a row for each filter and a column for each place
// that a filter can lie in a copy of x. A place is named by its corner: the offset in floats of its first tap.
#pragma once

#include <span>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/region.h"

namespace ringlet::cpu::sparse {

// The non-zero elements of a matrix, row after row. Rows and columns are named by offsets into what they stand for.
struct SparseMatrix {
  struct Element {
    int32_t column;
    float value;
  };
  struct Row {
    int32_t offset;
    int32_t end;  // Among the elements. It begins where the row before it ends.
  };

  Row* rows = nullptr;
  Element* elements = nullptr;
  int64_t count = 0;  // Of rows.
};

// Lists the winners of one piece of y at a time.
class WinnerLists {
 public:
  static constexpr int64_t kFiltersAtOnce = 8;  // Pixels of y are padded to a multiple of this.

  struct Layout {
    Conv conv;
    Region largest;         // Piece of y.
    int64_t pixel_floats;   // In the copy of x, which holds what lies under the piece.
    int64_t filter_floats;  // From one filter's offset to the next.
    int64_t filter_groups;  // For by_corner().
  };

  // A pixel of the piece.
  struct Place {
    int64_t element;  // Its first channel in y.
    int32_t corner;   // If the first value under its pool wins.
  };

  // What the vector code works on.
  struct Work {
    std::span<const Place> places;
    int64_t width;  // Of the piece.
    Extent steps;   // From one corner to the next.
    const float* y;
    const float* dy;
    const uint8_t* winners;
    float* gradients;  // Of a few filters, pixel by pixel, before the zeros are left out.
    int32_t* corners;
    float* sums;
  };

  WinnerLists(const Layout& layout, Carver& memory);

  // A row for each filter.
  SparseMatrix by_filter(const Region& piece, const ConvViews& views, View dy) const;

  // These two follow by_filter(). The second is the transpose of one group of its rows, less the rows that are empty.
  const float* filter_sums() const { return work_.sums; }
  SparseMatrix by_corner(const Region& piece, int64_t group) const;

 private:
  int64_t corners_under(const Region& piece) const;

  Layout layout_;
  Place* places_;
  Work work_;
  SparseMatrix by_filter_;
  SparseMatrix by_corner_;
  int32_t* cursors_;
};

}  // namespace ringlet::cpu::sparse
