// A tensor map describes a tensor to the tensor memory accelerator (TMA), which then copies a whole box of it to shared
// memory on one thread's request. What lies outside the tensor arrives as zeros, so edges and padding need no code.
#pragma once

#include <cuda.h>

#include "kernels/descriptors.h"

namespace ringlet::cuda::hopper {

// Every box is 64 x 64 bf16. TMA swizzles each row, which spreads a column over all banks, and 128 bytes is the
// longest row that it does this for.
constexpr int kBox = 64;

// A box cannot span two taps of a filter, so each tap's channels are filled up with zeros to a whole number of boxes.
constexpr int64_t boxes_for(int64_t elements) { return ceil_div(elements, kBox); }

// Whether the view is bf16 with every row at a multiple of 16 bytes.
bool fits_tma(View view);

// Whether a map has the bits for this window at `positions.h` x `positions.w` places over each image.
bool fits_im2col(const Images& images, const Window& window, const Images& positions);

// The view as [rows / taps][taps][cols]. A box is 64 x 1 x 64 of that.
CUtensorMap tiled_map(View view, int64_t taps);

// A box is 64 channels of one tap at 64 positions of the window, which run on from line to line and image to image.
CUtensorMap im2col_map(View view, const Images& images, const Window& window, const Images& positions);

}  // namespace ringlet::cuda::hopper
