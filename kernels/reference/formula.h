// The notation that the reference kernels are written in.
#pragma once

#include "kernels/bf16.h"
#include "kernels/geometry.h"

namespace ringlet::reference {

inline double at(View view, int64_t row, int64_t col) {
  return view.type == DType::bf16 ? from_bf16(view.row<uint16_t>(row)[col]) : view.row(row)[col];
}

inline void put(View view, int64_t row, int64_t col, double value) {
  if (view.type == DType::bf16) {
    view.row<uint16_t>(row)[col] = to_bf16(static_cast<float>(value));
  } else {
    view.row(row)[col] = static_cast<float>(value);
  }
}

// What a slot contributes to a sum before anything is added.
inline double prior(Slot slot, int64_t row, int64_t col) { return slot.accumulates() ? at(slot.view, row, col) : 0; }

inline double activate(Act act, double value) {
  switch (act) {
    case Act::none: break;
    case Act::relu: return value < 0 ? 0 : value;
  }
  return value;
}

inline bool within(int64_t position, int64_t size) { return 0 <= position && position < size; }

// out[row, col] = formula(row, col), or += if the slot accumulates.
template <class Formula>
void define(Slot out, Formula formula) {
  if (!out.wanted()) return;
  for (int64_t row = 0; row < out.view.rows; ++row) {
    for (int64_t col = 0; col < out.view.pitch; ++col) {
      put(out.view, row, col, col < out.view.cols ? prior(out, row, col) + formula(row, col) : 0);
    }
  }
}

// The same for images: out[n, y, x, c] = formula(n, y, x, c).
template <class Formula>
void define(Slot out, const Images& shape, Formula formula) {
  define(out, [&](int64_t pixel, int64_t c) {
    return formula(pixel / (shape.h * shape.w), pixel / shape.w % shape.h, pixel % shape.w, c);
  });
}

// The sum of term(y, x) over a rectangle.
template <class Term>
double sum_over(Span rows, Span cols, Term term) {
  double sum = 0;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = cols.begin; x < cols.end; ++x) sum += term(y, x);
  }
  return sum;
}

// The sum of term(i) for i from 0 up to count.
template <class Term>
double sum_over(int64_t count, Term term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

}  // namespace ringlet::reference
