// What the kernels assume of a core's caches. These are constants, and not asked of the processor, because they decide
// where sums are cut, and so their bits.
#pragma once

#include <cstdint>

namespace ringlet::cpu {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kLineFloats = kLineBytes / sizeof(float);

// What a core can count on keeping in each.
constexpr int64_t kFloatsInL1 = 6656;  // 26 KiB of 32.
constexpr int64_t kFloatsInL2 = 128 * 1024;
constexpr int64_t kFloatsInL3 = 1024 * 1024;

// Unlike hwy::Prefetch(), this crowds nothing out of the L1 cache.
[[gnu::always_inline]] inline void prefetch_to_l2(const void* line) { __builtin_prefetch(line, /*write=*/0, 2); }

}  // namespace ringlet::cpu
