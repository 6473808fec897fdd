// A thread copies a block of patches into its own cache and multiplies it there. Bound by multiply-adds: an element is
// copied once and then meets every filter.
#include "kernels/cpu/implicit_gemm/products.h"

#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/group_sums.h"
#include "kernels/cpu/blocking/region.h"
#include "kernels/cpu/implicit_gemm/patches.h"
#include "kernels/cpu/matmul/block.h"

namespace ringlet::cpu::products {
namespace {

// Forward and data gradient: a block of patches, and two of weights, share the L2 cache.
constexpr int64_t kPixels = 96;
constexpr int64_t kDepth = 288;
constexpr int64_t kCols = 128;
constexpr int64_t kGradientPixels = kPixels * kDepth / kCols;  // Its blocks of patches are narrower.

// Weight gradient.
constexpr int64_t kSummedPixels = 256;
constexpr int64_t kPatchCols = 192;
constexpr int64_t kUndividedCols = 256;  // Each part of the columns reads dz again, so up to here there is one.
constexpr int64_t kFiltersAtOnce = 48;
constexpr int64_t kGroupPixels = 1024;  // At least, so that a group's sums are worth their memory.

static_assert(kDepth <= kMostDepth && kSummedPixels <= kMostDepth);

// The weights as the right-hand matrix of a product, packed in blocks that all threads read.
class PackedWeights {
 public:
  const Parts depths;
  const Parts cols;

  PackedWeights(Extent size, Carver& memory)
      : depths(size.h, kDepth, kLineFloats),
        cols(size.w, kCols, register_tile().w),
        blocks_(memory.take<float>(depths.count() * cols.count() * depths.size * cols.size)) {}

  void pack(const Threads& threads, const Strided& matrix) const {
    threads.run(depths.count() * cols.count(), [&](int64_t task) {
      const int64_t depth = task % depths.count();
      const int64_t col = task / depths.count();
      pack_panels(matrix.from(depths[depth].begin, cols[col].begin), {depths[depth].size(), cols[col].size()},
                  block(depth, col).row());
    });
  }

  // The indices wrap round, so that there is always a next block to prefetch.
  View block(int64_t depth, int64_t col) const {
    const int64_t floats = depths.size * cols.size;
    const int64_t index = depth % depths.count() * cols.count() + col % cols.count();
    return {blocks_ + index * floats, DType::f32, 1, floats, floats};
  }

 private:
  float* blocks_;
};

// Workspace of the passes that multiply by the weights.
struct WeightsAndPatches {
  PackedWeights weights;
  View patches;  // A row for each thread.

  WeightsAndPatches(const Threads& threads, Extent size, Carver& memory)
      : weights(size, memory), patches(memory.matrix(threads.count(), kPixels * kDepth)) {}
};

struct SumsAndFactors {
  GroupSums sums;
  View patches;  // A row for each thread.

  SumsAndFactors(const Threads& threads, const Conv& conv, Carver& memory)
      : sums(ceil_div(conv.unpooled().pixels(), kGroupPixels), conv.filters * patch_floats(conv), memory),
        patches(memory.matrix(threads.count(), kSummedPixels * kUndividedCols)) {}
};

// The lines of the whole batch's input, counted through all images, that lie under these output pixels.
Span lines_under(const Conv& conv, Span pixels) {
  const Images out = conv.unpooled();
  const auto top = [&](int64_t pixel) {
    return pixel / out.pixel(1, 0, 0) * conv.in.h + pixel / out.w % out.h * conv.window.stride.h - conv.window.pad.h;
  };
  if (pixels.size() <= 0) return {};
  return clip(top(pixels.begin), top(pixels.end - 1) + conv.window.size.h - top(pixels.begin), conv.in.n * conv.in.h);
}

// Copying patches would wait for memory, so each of the `calls` products before it fetches a share of these lines.
View share_of_lines(const Conv& conv, View x, Span lines, int64_t step, int64_t call, int64_t calls) {
  const int64_t floats = conv.in.w * x.pitch;
  const Span cols = share_of(floats, calls, call, kLineFloats);
  if (lines.size() <= 0 || cols.size() <= 0) return {};
  return {x.row() + lines.begin * floats + cols.begin, DType::f32, ceil_div(lines.size(), step), cols.size(),
          step * floats};
}

// A window of one line skips those between its strides.
View input_ahead(const Conv& conv, View x, Span pixels, int64_t call, int64_t calls) {
  const int64_t step = conv.window.size.h == 1 ? conv.window.stride.h : 1;
  return share_of_lines(conv, x, lines_under(conv, pixels), step, call, calls);
}

// A gradient of infinity or NaN, times the zeros that pad the other factor, would leave NaN there.
void clear_padding(View view) {
  for (int64_t i = 0; view.cols < view.pitch && i < view.rows; ++i)
    std::fill(view.row(i) + view.cols, view.row(i + 1), 0.0F);
}

}  // namespace

int64_t workspace_bytes(const Threads& threads, const Conv& conv) {
  return std::max({bytes_for<WeightsAndPatches>(threads, Extent(patch_floats(conv), conv.filters)),
                   bytes_for<WeightsAndPatches>(threads, Extent(conv.filters, patch_floats(conv))),
                   bytes_for<SumsAndFactors>(threads, conv)});
}

void forward(const Threads& threads, const Conv& conv, const ConvViews& views, View z, void* workspace) {
  const Matmul product{.m = z.rows, .n = conv.filters, .k = patch_floats(conv), .act = conv.act};
  Carver memory(workspace);
  const WeightsAndPatches scratch(threads, {product.k, product.n}, memory);
  const PackedWeights& weights = scratch.weights;
  weights.pack(threads, Strided{views.w.row(), product.k}.transposed());

  const int64_t tasks = round_up(ceil_div(z.rows, kPixels), threads.count());
  threads.run_numbered(tasks, [&](int64_t task, int thread) {
    const Span pixels = share_of(z.rows, tasks, task);
    if (pixels.size() == 0) return;
    const Span next = share_of(z.rows, tasks, task + threads.count());
    const int64_t calls = weights.depths.count() * weights.cols.count();
    for (int64_t step = 0; step < weights.depths.count(); ++step) {
      const Patches patches{pixels, weights.depths[step], scratch.patches.row(thread), weights.depths.size};
      copy_patches(conv, views.x, patches);
      for (int64_t col = 0; col < weights.cols.count(); ++col) {
        multiply({.size = {pixels.size(), weights.cols[col].size()},
                  .depth = patches.cols.size(),
                  .a = {patches.data, patches.width},
                  .panels = weights.block(step, col).row(),
                  .c = z.row(pixels.begin) + weights.cols[col].begin,
                  .c_pitch = z.pitch,
                  .adds = step > 0,
                  .ahead = weights.block(step + (col + 1) / weights.cols.count(), col + 1),
                  .also_ahead = input_ahead(conv, views.x, next, step * weights.cols.count() + col, calls)});
      }
    }
    finish(product, {product, views.x, views.w, views.bias, overwrite(z)}, pixels, {0, product.n});
  });
}

// Patches overlap, so a task takes whole images. It clears their lines just before it adds to them.
void data_gradient(const Threads& threads, const Conv& conv, View dz, View w, Slot dx, void* workspace) {
  Carver memory(workspace);
  const WeightsAndPatches scratch(threads, {conv.filters, patch_floats(conv)}, memory);
  const PackedWeights& weights = scratch.weights;
  weights.pack(threads, {w.row(), patch_floats(conv)});

  const int64_t image_pixels = conv.unpooled().pixel(1, 0, 0);
  const Parts images(conv.in.n, ceil_div(kPixels, image_pixels));
  threads.run_numbered(images.count(), [&](int64_t task, int thread) {
    const View own = Chunk{images[task]}.of(dx.view, conv.in);
    const int64_t last_line = images[task].end * conv.in.h;
    int64_t reached = images[task].begin * conv.in.h;
    const int64_t first = images[task].begin * image_pixels;
    const Parts blocks(images[task].size() * image_pixels, kGradientPixels);
    const auto pixels_of = [&](int64_t i) { return Span{first + blocks[i].begin, first + blocks[i].end}; };
    const auto reach = [&](int64_t i) {
      return i + 1 < blocks.count() ? std::clamp(lines_under(conv, pixels_of(i)).end, reached, last_line) : last_line;
    };
    const int64_t calls = weights.depths.count() * weights.cols.count();
    for (int64_t i = 0; i < blocks.count(); ++i) {
      const Span pixels = pixels_of(i);
      if (!dx.accumulates()) std::fill(dx.view.row(reached * conv.in.w), dx.view.row(reach(i) * conv.in.w), 0.0F);
      reached = reach(i);
      const Span next{reached, reach(i + 1)};
      for (int64_t col = 0; col < weights.cols.count(); ++col) {
        const Patches patches{pixels, weights.cols[col], scratch.patches.row(thread), weights.cols.size};
        for (int64_t step = 0; step < weights.depths.count(); ++step) {
          multiply({.size = {pixels.size(), patches.cols.size()},
                    .depth = weights.depths[step].size(),
                    .a = {dz.row(pixels.begin) + weights.depths[step].begin, dz.pitch},
                    .panels = weights.block(step, col).row(),
                    .c = patches.data,
                    .c_pitch = patches.width,
                    .adds = step > 0,
                    .ahead = weights.block(step + 1, col + (step + 1) / weights.depths.count()),
                    .also_ahead = share_of_lines(conv, dx.view, next, 1, col * weights.depths.count() + step, calls)});
        }
        add_patches(conv, patches, dx.view);
      }
    }
    clear_padding(own);
  });
}

// A task sums some columns of dw over one group of pixels.
void weight_gradient(const Threads& threads, const Conv& conv, View dz, View x, Slot dw, void* workspace) {
  Carver memory(workspace);
  const SumsAndFactors scratch(threads, conv, memory);
  const int64_t groups = scratch.sums.groups();
  const int64_t floats = patch_floats(conv);
  const int64_t parts = floats <= kUndividedCols ? 1 : ceil_div(floats, kPatchCols);
  const int64_t tasks_per_group = round_up(parts, ceil_div(threads.count(), groups));
  const Parts cols(floats, ceil_div(floats, tasks_per_group), register_tile().w);
  const Parts filters(conv.filters, kFiltersAtOnce, kLineFloats);
  const Strided transposed = Strided{dz.row(), dz.pitch}.transposed();

  threads.run_numbered(groups * cols.count(), [&](int64_t task, int thread) {
    const int64_t group = task / cols.count();
    const Span all = share_of(dz.rows, groups, group);
    const Parts blocks(all.size(), kSummedPixels, kLineFloats);
    const auto pixels_of = [&](int64_t i) { return Span{all.begin + blocks[i].begin, all.begin + blocks[i].end}; };
    for (int64_t step = 0; step < blocks.count(); ++step) {
      const Patches patches{pixels_of(step), cols[task % cols.count()], scratch.patches.row(thread), register_tile().w};
      const int64_t depth = patches.pixels.size();
      const int64_t whole = patches.cols.size() / patches.width * patches.width;
      if (whole < patches.cols.size()) std::fill_n(patches.data + whole * depth, patches.width * depth, 0.0F);
      copy_patches(conv, x, patches);
      for (int64_t i = 0; i < filters.count(); ++i) {
        multiply(
            {.size = {filters[i].size(), patches.cols.size()},
             .depth = depth,
             .a = transposed.from(filters[i].begin, patches.pixels.begin),
             .panels = patches.data,
             .c = scratch.sums.of(group) + filters[i].begin * floats + patches.cols.begin,
             .c_pitch = floats,
             .adds = step > 0,
             .ahead =
                 transposed.stored(filters[(i + 1) % filters.count()], pixels_of(step + (i + 1) / filters.count())),
             .also_ahead = conv.window.size.area() == 1 ? input_ahead(conv, x, pixels_of(step + 1), i, filters.count())
                                                        : View{}});
      }
    }
  });

  const float* total = scratch.sums.total(threads);
  threads.split(dw.view.rows, dw.view.pitch, [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i)
      deliver_row(total + i * dw.view.pitch, {dw.view.some_rows(i, 1), dw.mode});
  });
}

}  // namespace ringlet::cpu::products
