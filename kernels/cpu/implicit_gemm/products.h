// The three passes of a convolution without its pool, as products with its im2col matrix (see patches.h).
#pragma once

#include "kernels/conv.h"
#include "kernels/cpu/threads.h"

namespace ringlet::cpu::products {

// Enough for each of the three, also with fewer images.
int64_t workspace_bytes(const Threads& threads, const Conv& conv);

// z = act(patches(x) w' + bias)
void forward(const Threads& threads, const Conv& conv, const ConvViews& views, View z, void* workspace);

// patches(dx) += dz w
void data_gradient(const Threads& threads, const Conv& conv, View dz, View w, Slot dx, void* workspace);

// dw = dz' patches(x)
void weight_gradient(const Threads& threads, const Conv& conv, View dz, View x, Slot dw, void* workspace);

}  // namespace ringlet::cpu::products
