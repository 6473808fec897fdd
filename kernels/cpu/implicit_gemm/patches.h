// The im2col matrix of a convolution has a row for each output pixel and a column for each stored element of a filter.
// It would be many times as large as x, so only one cache-sized block of it exists at a time.
#pragma once

#include "kernels/conv.h"

namespace ringlet::cpu {

constexpr int64_t patch_floats(const Conv& conv) { return conv.window.size.area() * pitch_of(conv.in.c); }

// A block as panels of `width` columns, each stored row after row. With one panel that is an ordinary matrix.
struct Patches {
  Span pixels;
  Span cols;
  float* data;
  int64_t width;
};

void copy_patches(const Conv& conv, View x, const Patches& block);

// The reverse: adds each element of a block to the element of dx that it stands for.
void add_patches(const Conv& conv, const Patches& block, View dx);

}  // namespace ringlet::cpu
