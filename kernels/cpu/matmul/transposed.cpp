// A dense layer's forward pass: some rows times large weights whose own rows run along the depth. Packing those would
// mean transposing them, which costs as much as the product. So we compute c' = b' a', which reads the weights once,
// along their rows, and packs the rows of a. A task takes a few outputs, and then transposes its small part of c'.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/matmul/block.h"

namespace ringlet::cpu {
namespace {

constexpr int64_t kTaskTiles = 16;  // Register tiles of outputs in a task, at most.
constexpr int64_t kMostRows = 256;  // Of a, which is packed whole.

// As many tasks for every thread.
Parts output_parts(const Threads& threads, int64_t outputs) {
  const int64_t tile = register_tile().h;
  return {outputs, ceil_div(outputs, round_up(ceil_div(outputs, kTaskTiles * tile), threads.count())), tile};
}

struct Plan {
  int64_t width;  // The rows of a, as whole panels.
  Parts depths;
  Parts outputs;
  float* panels;
  View sums;  // A row for each thread, which holds its part of c'.

  Plan(const Threads& threads, const Matmul& matmul, Carver& memory)
      : width(round_up(matmul.m, register_tile().w)),
        depths(matmul.k, std::min(kMostDepth, kMostPanelFloats / width), kLineFloats),
        outputs(output_parts(threads, matmul.n)),
        panels(memory.take<float>(matmul.k * width)),
        sums(memory.matrix(threads.count(), outputs.size * width)) {}
};

bool handles(const Matmul& matmul) { return matmul.transpose_b && matmul.m <= kMostRows; }

void multiply_transposed(const Threads& threads, const Matmul& matmul, const MatmulOperands& operands,
                         void* workspace) {
  Carver memory(workspace);
  const Plan plan(threads, matmul, memory);
  const View c = operands.c.view;

  threads.run(plan.depths.count(), [&](int64_t step) {
    const Span depth = plan.depths[step];
    pack_panels(operands.a.transposed().from(depth.begin, 0), {depth.size(), matmul.m},
                plan.panels + depth.begin * plan.width);
  });

  threads.run_numbered(plan.outputs.count(), [&](int64_t task, int thread) {
    const Span outputs = plan.outputs[task];
    float* sums = plan.sums.row(thread);
    const Span first_tiles = clip(outputs.begin, register_tile().h, outputs.end);
    if (operands.c.accumulates()) {
      std::fill_n(sums, plan.sums.cols, 0.0F);
      copy_transposed({c.row() + outputs.begin, 1, c.pitch}, {outputs.size(), matmul.m}, sums, plan.width);
    }
    for (int64_t step = 0; step < plan.depths.count(); ++step) {
      const Span depth = plan.depths[step];
      multiply({.size = {outputs.size(), plan.width},
                .depth = depth.size(),
                .a = operands.b.transposed().from(outputs.begin, depth.begin),
                .panels = plan.panels + depth.begin * plan.width,
                .c = sums,
                .c_pitch = plan.width,
                .adds = step > 0 || operands.c.accumulates(),
                .ahead = operands.b.transposed().stored(first_tiles, plan.depths[step + 1])});
    }
    copy_transposed({sums, 1, plan.width}, {matmul.m, outputs.size()}, c.row() + outputs.begin, c.pitch);
    finish(matmul, operands, {0, matmul.m}, outputs);
  });
}

}  // namespace

const MatmulAlgorithm kTransposedMatmul{"transposed", handles, bytes_for<Plan, Threads, Matmul>, multiply_transposed};

}  // namespace ringlet::cpu
