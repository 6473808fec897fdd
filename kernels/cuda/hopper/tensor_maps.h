// A tensor map describes a tensor to the tensor memory accelerator (TMA), which then copies a whole box of it to shared
// memory, or back, on one thread's request. What lies outside the tensor arrives as zeros and is never stored, so edges
// and padding need no code.
#pragma once

#include <cuda.h>

#include "kernels/geometry.h"

namespace ringlet::cuda::hopper {

// TMA swizzles each row of a box, which spreads a column over all banks. This is the longest row that it does that for.
constexpr int kRowBytes = 128;

// The factors come in square boxes of bf16.
constexpr int kBox = kRowBytes / size_of(DType::bf16);

// Each of the four warps that multiply a box has a piece of the result.
constexpr int kPiecesPerBox = 4;
constexpr int kPieceRows = kBox / kPiecesPerBox;

// A box cannot span two taps of a filter, so each tap's channels are filled up with zeros to a whole number of boxes.
constexpr int64_t boxes_for(int64_t elements) { return ceil_div(elements, kBox); }

// Whether every row of the view lies at a multiple of 16 bytes.
bool fits_tma(View view);

// Whether a map has the bits for this window at `positions.h` x `positions.w` places over each image.
bool fits_im2col(const Images& images, const Window& window, const Images& positions);

// The view, which must hold `type`, as [rows / taps][taps][cols]. A box is `box_rows` x 1 x kRowBytes of that.
CUtensorMap tiled_map(View view, DType type, int64_t taps, int box_rows = kBox);

// A box is 64 channels of one tap at 64 positions of the window, which run on from line to line and image to image.
CUtensorMap im2col_map(View view, const Images& images, const Window& window, const Images& positions);

}  // namespace ringlet::cuda::hopper
