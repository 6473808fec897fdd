#pragma once

#include "kernels/pool.h"

namespace ringlet::cpu {

// Pools row p of one image into the rows of pixels at `y` and `winners`. `lines` holds the image, or a ring of its
// latest few rows: row i is at i modulo their number.
void max_pool_row(const MaxPool& pool, int64_t p, View lines, float* y, uint8_t* winners);

}  // namespace ringlet::cpu
