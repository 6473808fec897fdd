// The general product. A task owns a block of c. Step by step down the depth, it packs a block of b that fits its own
// L2 cache and sweeps the rows of a over it, so threads share nothing that they write and meet only at the end.
//
// In a dense layer's data gradient a has few rows and b, the weights, is far larger than the caches. Waiting for a
// block would take as long as using it, so there the next one is fetched meanwhile. Those blocks are also shallow and
// wide, since memory is fastest in long runs.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/matmul/block.h"

namespace ringlet::cpu {
namespace {

constexpr int64_t kFewRows = 256;
constexpr int64_t kLeastDepth = 64;
constexpr int64_t kTransposedRows = 64;  // Of a, in one task.

bool fetches_ahead(const Matmul& matmul) { return matmul.m <= kFewRows; }

Parts depth_parts(const Matmul& matmul) {
  return {matmul.k, matmul.transpose_b ? kMostDepth : std::clamp(2 * matmul.m, kLeastDepth, kMostDepth), kLineFloats};
}

// As wide as the cache allows, and then a little narrower if that gives every thread as many.
Parts column_parts(const Threads& threads, const Matmul& matmul, int64_t depth) {
  // Cores with AVX-512 have twice the L2 cache. Filling it pays where each sweep over a comes from memory.
  const bool is_roomy = register_tile().w > kLineFloats && matmul.m * matmul.k > kFloatsInL3;
  const int64_t cache = kMostPanelFloats * (is_roomy ? 2 : 1);
  const int64_t fewest = ceil_div(matmul.n, cache / (fetches_ahead(matmul) ? 2 : 1) / depth);
  const bool shares_rows = fewest < threads.count() && matmul.m > matmul.n;
  const int64_t count = shares_rows ? fewest : round_up(fewest, threads.count());
  return {matmul.n, ceil_div(matmul.n, count), register_tile().w};
}

struct Plan {
  Parts depths;
  Parts cols;
  Parts rows;  // All at once, unless that leaves threads idle.
  View transposed_a;
  View blocks;  // A row for each thread.

  Plan(const Threads& threads, const Matmul& matmul, Carver& memory)
      : depths(depth_parts(matmul)),
        cols(column_parts(threads, matmul, depths.size)),
        rows(matmul.m, ceil_div(matmul.m, ceil_div(threads.count(), cols.count())), register_tile().h),
        transposed_a(memory.matrix(matmul.transpose_a ? matmul.m : 0, matmul.k)),
        blocks(memory.matrix(threads.count(), depths.size * cols.size)) {}
};

Strided transpose_a(const Threads& threads, const Strided& a, View copy) {
  const Parts strips(copy.rows, kTransposedRows, kLineFloats);
  threads.run(strips.count(), [&](int64_t i) {
    copy_transposed(a.from(strips[i].begin, 0), {strips[i].size(), copy.cols}, copy.row(strips[i].begin), copy.pitch);
  });
  return {copy.row(), copy.pitch};
}

void multiply_blocked(const Threads& threads, const Matmul& matmul, const MatmulOperands& operands, void* workspace) {
  Carver memory(workspace);
  const Plan plan(threads, matmul, memory);
  const View c = operands.c.view;
  const Strided a = matmul.transpose_a ? transpose_a(threads, operands.a, plan.transposed_a) : operands.a;

  threads.run_numbered(plan.rows.count() * plan.cols.count(), [&](int64_t task, int thread) {
    const Span rows = plan.rows[task / plan.cols.count()];
    const Span cols = plan.cols[task % plan.cols.count()];
    float* panels = plan.blocks.row(thread);
    for (int64_t step = 0; step < plan.depths.count(); ++step) {
      const Span depth = plan.depths[step];
      pack_panels(operands.b.from(depth.begin, cols.begin), {depth.size(), cols.size()}, panels);
      multiply({.size = {rows.size(), cols.size()},
                .depth = depth.size(),
                .a = a.from(rows.begin, depth.begin),
                .panels = panels,
                .c = c.row(rows.begin) + cols.begin,
                .c_pitch = c.pitch,
                .adds = step > 0 || operands.c.accumulates(),
                .ahead = fetches_ahead(matmul) ? operands.b.stored(plan.depths[step + 1], cols) : View{}});
    }
    finish(matmul, operands, rows, cols);
  });
}

}  // namespace

const MatmulAlgorithm kBlockedMatmul{"blocked", [](const Matmul&) { return true; }, bytes_for<Plan, Threads, Matmul>,
                                     multiply_blocked};

}  // namespace ringlet::cpu
