// The backward pass behind a max-pool. Only a pool's winner gets a gradient, and only if ReLU let it through, so behind
// a 2x2 pool at least three quarters of dz are zero. With dz as a sparse matrix of filters by places in x,
//   dw[filter] += sum over the filter's winners of dz x[the patch at the winner's place]
//   dx[the patch at a place] += sum over the filters that won there of dz w[filter]
// Either sum stays in registers, as vectors of channels, and its terms come from a piece of x or of w in the L1 cache.
#include <algorithm>

#include "kernels/cpu/direct/direct.h"
#include "kernels/cpu/direct/sparse_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/direct/sparse.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

using namespace cpu;

constexpr int64_t kPieceFloats = 6656;  // 26 KB of a 32 KB cache.
constexpr int64_t kPieceWidth = 28;     // In pooled pixels, at most.
constexpr int64_t kBlocksAtOnce = 4;    // Copied together, so that whole cache lines of x and dx are used.
constexpr int64_t kTasksPerThread = 2;
constexpr int64_t kMostRunsAhead = 256;

// How the work is cut. A block is one vector of channels, so that a patch has a vector for each tap. A narrow image is
// one block as it is, and there the vectors run along the patch's rows and a little beyond.
struct Plan {
  Conv conv;
  Images out;
  bool narrow;
  int64_t pitch;  // Floats a pixel in a block.
  int64_t blocks;
  int64_t row_vectors;  // In a row of a patch.
  int64_t vectors;      // In a patch.
  Images cuts;          // The number of pieces along each axis of y.
  Region largest;

  explicit Plan(const Conv& layer)
      : conv(layer),
        out(conv.out()),
        narrow(is_narrow(conv.in.c)),
        pitch(narrow ? conv.in.c : kLanes),
        blocks(ceil_div(conv.in.c, pitch)),
        row_vectors(ceil_div(conv.window.size.w * pitch, kLanes)),
        vectors(conv.window.size.h * row_vectors),
        cuts{out.n, 1, ceil_div(out.w, kPieceWidth)} {
    const auto cut = [&](int64_t images) {
      return Region{{0, images}, {0, ceil_div(out.h, cuts.h)}, {0, ceil_div(out.w, cuts.w)}};
    };
    const auto fits = [&](const Region& piece) { return piece.before(conv).pixels() * pitch <= kPieceFloats; };
    while (cuts.h < out.h && !fits(cut(1))) ++cuts.h;
    int64_t images = 1;
    while (cuts.h * cuts.w == 1 && 2 * images <= out.n && fits(cut(2 * images))) images *= 2;
    cuts.n = ceil_div(out.n, images);
    largest = cut(images);
  }

  // Piece `index` of y, counted along the rows first.
  Region piece(int64_t index) const {
    return {share_of(out.n, cuts.n, index / cuts.pixel(1, 0, 0)), share_of(out.h, cuts.h, index / cuts.w % cuts.h),
            share_of(out.w, cuts.w, index % cuts.w)};
  }

  // The part of dx that no earlier piece reaches. Together these parts cover it.
  Region fresh(const Region& piece) const {
    const Region earlier = Region{{}, {0, piece.rows.begin}, {0, piece.cols.begin}}.before(conv);
    const Region own = piece.before(conv);
    const auto between = [](Span pooled, int64_t all, int64_t from, int64_t to, int64_t size) {
      return Span{pooled.begin == 0 ? 0 : std::clamp<int64_t>(from, 0, size),
                  pooled.end == all ? size : std::clamp<int64_t>(to, 0, size)};
    };
    return {piece.images, between(piece.rows, out.h, earlier.rows.end, own.rows.end, conv.in.h),
            between(piece.cols, out.w, earlier.cols.end, own.cols.end, conv.in.w)};
  }

  int64_t piece_floats() const { return round_up(largest.before(conv).pixels() * pitch + kLanes, kLanes); }
  int64_t block_floats() const { return conv.filters * vectors * kLanes; }  // Of w or dw, filter after filter.

  // dx takes so few filters at once that their part of a sweep fits the L1 cache.
  int64_t filter_groups() const {
    return ceil_div(conv.filters, kPieceFloats / (ceil_div(vectors, ceil_div(vectors, kMostSummedVectors)) * kLanes));
  }

  // Calls visit(place among the blocks, place in w, count) for each vector of a filter.
  template <class Visit>
  void for_each_vector(int64_t filter, const Visit& visit) const {
    const int64_t run = narrow ? conv.window.size.w * pitch : conv.in.c;
    const int64_t runs = narrow ? conv.window.size.h : conv.window.size.area();
    for (int64_t i = 0; i < runs; ++i) {
      const int64_t in_w = (filter * runs + i) * (narrow ? run : pitch_of(run));
      for (int64_t j = 0; j * kLanes < run; ++j) {
        const int64_t vector = narrow ? i * row_vectors + j : j * conv.filters * vectors + i;
        visit((filter * vectors + vector) * kLanes, in_w + j * kLanes, std::min(kLanes, run - j * kLanes));
      }
    }
  }
};

struct Scratch {
  WinnerLists lists;
  SparseMatrix* by_corner;
  float* pieces;
  int64_t* places;
  std::span<const std::byte>* runs;  // Of the next piece.

  Scratch(const Plan& plan, Carver& memory)
      : lists({plan.conv, plan.largest, plan.pitch, plan.vectors * kLanes, plan.filter_groups()}, memory),
        by_corner(memory.take<SparseMatrix>(plan.filter_groups())),
        pieces(memory.take<float>(kBlocksAtOnce * plan.piece_floats())),
        places(memory.take<int64_t>(plan.vectors)),
        runs(memory.take<std::span<const std::byte>>(kMostRunsAhead)) {}
};

// Calls visit(tag, pixel of `images`, pixel of a piece, real channels) for some blocks of every pixel in both.
template <class Visit>
HWY_INLINE void pair_up(const Plan& plan, View images, const Region& region, Span blocks, float* pieces,
                        const Visit& visit) {
  const Images in = plan.conv.in;
  const int64_t piece_floats = plan.piece_floats();
  const Span rows = clip(region.rows.begin, region.rows.size(), in.h);
  const Span cols = clip(region.cols.begin, region.cols.size(), in.w);
  for (int64_t n = region.images.begin; n < region.images.end; ++n) {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const int64_t line = (n - region.images.begin) * region.rows.size() + y - region.rows.begin;
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        float* outer = images.row(in.pixel(n, y, cols.begin)) + block * kLanes;
        float* inner = pieces + (block - blocks.begin) * piece_floats +
                       (line * region.cols.size() + cols.begin - region.cols.begin) * kLanes;
        const auto along_row = [&](auto tag) HWY_ATTR {
          const auto real = FirstN(tag, std::min(kLanes, in.c - block * kLanes));
          for (int64_t x = 0; x < cols.size(); ++x) visit(tag, outer + x * images.pitch, inner + x * kLanes, real);
        };
        // Pixels are padded to 8 floats, which may be half a vector.
        // NOLINTNEXTLINE(bugprone-branch-clone): the two differ only where vectors are wider than 8.
        (block + 1) * kLanes <= images.pitch ? along_row(Floats()) : along_row(CappedTag<float, 8>());
      }
    }
  }
}

// Calls visit(first pixel, pixels) for each row of a region that lies inside the images.
template <class Visit>
void for_each_line(const Images& shape, const Region& region, const Visit& visit) {
  for (int64_t n = region.images.begin; n < region.images.end; ++n) {
    for (int64_t y = region.rows.begin; y < region.rows.end; ++y)
      visit(shape.pixel(n, y, region.cols.begin), region.cols.size());
  }
}

class Backward {
 public:
  Backward(const Threads& threads, const Conv& conv, Carver& memory)
      : plan_(conv),
        weights_(memory.take<float>(plan_.narrow ? 0 : bias_place())),
        sums_(plan_.cuts.n, bias_place() + conv.filters, memory),
        scratch_(threads, plan_, memory) {}

  // A task is a group of images and some of the blocks. Each lists the winners anew, so there are no more than needed.
  void run(const Threads& threads, const ConvViews& views, const ConvGradients& gradients) const {
    const int64_t tasks = threads.count() == 1 ? 1 : kTasksPerThread * threads.count();
    const int64_t parts = std::min(plan_.blocks, ceil_div(tasks, sums_.groups()));
    if (gradients.dx.wanted()) pack(threads, views.w);
    threads.run_numbered(sums_.groups() * parts, [&](int64_t task, int thread) {
      run_task(task / parts, share_of(plan_.blocks, parts, task % parts), views, gradients, scratch_.of_thread(thread));
    });
    if (!gradients.dw.wanted() && !gradients.dbias.wanted()) return;
    const float* total = sums_.total(threads);
    if (gradients.dbias.wanted()) deliver_row(total + bias_place(), gradients.dbias);
    if (gradients.dw.wanted()) unpack(threads, total, gradients.dw);
  }

 private:
  int64_t bias_place() const { return plan_.blocks * plan_.block_floats(); }  // Among the sums, after dw's.

  template <class Visit>
  void for_each_filter(const Threads& threads, const Visit& visit) const {
    threads.split(plan_.conv.filters, plan_.blocks * plan_.vectors * kLanes, [&](int64_t first, int64_t count) {
      for (int64_t f = first; f < first + count; ++f) visit(f);
    });
  }

  void pack(const Threads& threads, View w) const {
    for_each_filter(threads, [&](int64_t f) HWY_ATTR {
      plan_.for_each_vector(f, [&](int64_t packed, int64_t stored, int64_t count) HWY_ATTR {
        if (count == kLanes) return Store(LoadU(Floats(), w.row() + stored), Floats(), weights_ + packed);
        Store(Zero(Floats()), Floats(), weights_ + packed);
        std::copy_n(w.row() + stored, count, weights_ + packed);
      });
    });
  }

  void unpack(const Threads& threads, const float* sums, Slot dw) const {
    const int64_t floats = dw.view.stored() / plan_.conv.filters;
    for_each_filter(threads, [&](int64_t f) HWY_ATTR {
      if (!dw.accumulates()) std::fill_n(dw.view.row() + f * floats, floats, 0.0F);
      plan_.for_each_vector(f, [&](int64_t packed, int64_t stored, int64_t count) HWY_ATTR {
        for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
          store_or_add(LoadU(tag, sums + packed + i), tag, dw.view.row() + stored + i, true);
        });
      });
    });
  }

  void run_task(int64_t group, Span blocks, const ConvViews& views, const ConvGradients& gradients,
                const Scratch& scratch) const {
    const Conv& conv = plan_.conv;
    float* sums = sums_.of(group);
    float* bias_sums = blocks.begin == 0 ? sums + bias_place() : nullptr;
    std::fill(sums + blocks.begin * plan_.block_floats(), sums + blocks.end * plan_.block_floats(), 0.0F);
    if (bias_sums != nullptr) std::fill_n(bias_sums, conv.filters, 0.0F);

    const Span images = sums_.pieces(group);
    for (int64_t i = plan_.cuts.pixel(images.begin, 0, 0); i < plan_.cuts.pixel(images.end, 0, 0); ++i) {
      const Region piece = plan_.piece(i);
      if (gradients.dx.mode == Write::overwrite) clear(gradients.dx.view, plan_.fresh(piece), blocks);
      const SparseMatrix by_filter = scratch.lists.by_filter(piece, views, gradients.dy);
      for (int64_t f = 0; bias_sums != nullptr && f < conv.filters; ++f) bias_sums[f] += scratch.lists.filter_sums()[f];
      add_piece(piece, by_filter, blocks, scratch, views.x, gradients, sums,
                runs_of(plan_.piece((i + 1) % plan_.cuts.pixels()), views, gradients, scratch.runs));
    }
  }

  // The memory that a piece needs. Its rows are too short for the processor to see them coming.
  Runs runs_of(const Region& piece, const ConvViews& views, const ConvGradients& gradients,
               std::span<const std::byte>* table) const {
    int64_t count = 0;
    const auto add = [&](View view, const Images& shape, const Region& region) {
      for_each_line(shape, region, [&](int64_t pixel, int64_t pixels) {
        const View line = view.some_rows(pixel, pixels);
        if (count < kMostRunsAhead) table[count++] = std::span(line.row<std::byte>(), line.bytes());
      });
    };
    const Conv& conv = plan_.conv;
    add(gradients.dy, plan_.out, piece);
    add(winners_in(conv, views.saved), plan_.out, piece);
    if (conv.act == Act::relu) add(views.y, plan_.out, piece);
    if (gradients.dw.wanted()) add(views.x, conv.in, plan_.fresh(piece));
    if (gradients.dx.wanted()) add(gradients.dx.view, conv.in, plan_.fresh(piece));
    return {table, table + count};
  }

  void clear(View dx, const Region& region, Span blocks) const {
    const Span channels{blocks.begin * kLanes, blocks.end == plan_.blocks ? dx.pitch : blocks.end * kLanes};
    for_each_line(plan_.conv.in, region, [&](int64_t pixel, int64_t pixels) {
      const int64_t run = channels.size() == dx.pitch ? pixels : 1;  // Pixels that can be cleared at once.
      for (int64_t i = 0; i < pixels; i += run)
        std::fill_n(dx.row(pixel + i) + channels.begin, run * channels.size(), 0.0F);
    });
  }

  // Adds what the listed winners give to a region of dx, and to the sums for dw.
  void add_piece(const Region& piece, SparseMatrix by_filter, Span blocks, const Scratch& scratch, View x,
                 const ConvGradients& gradients, float* sums, Runs ahead) const {
    const std::span places(scratch.places, plan_.vectors);
    const Region region = piece.before(plan_.conv);
    const std::span by_corner(scratch.by_corner, gradients.dx.wanted() ? plan_.filter_groups() : 0);
    for (size_t i = 0; i < by_corner.size(); ++i) by_corner[i] = scratch.lists.by_corner(piece, i);
    for (int64_t i = 0; i < plan_.vectors; ++i) {
      places[i] = i / plan_.row_vectors * region.cols.size() * plan_.pitch + i % plan_.row_vectors * kLanes;
    }
    for (int64_t first = blocks.begin; first < blocks.end; first += kBlocksAtOnce) {
      const Span some{first, std::min(first + kBlocksAtOnce, blocks.end)};
      const auto piece_of = [&](int64_t block) { return scratch.pieces + (block - first) * plan_.piece_floats(); };
      if (gradients.dw.wanted()) {
        std::fill_n(scratch.pieces, some.size() * plan_.piece_floats(), 0.0F);
        if (plan_.narrow) {
          copy_padded(x, plan_.conv.in, region, scratch.pieces);
        } else {
          pair_up(plan_, x, region, some, scratch.pieces,
                  [](auto tag, float* pixel, float* copy, auto /*real*/)
                      HWY_ATTR { Store(LoadU(tag, pixel), tag, copy); });
        }
        for (int64_t block = first; block < some.end; ++block)
          multiply({by_filter, piece_of(block), places, sums + block * plan_.block_floats()}, Pass::weight_gradient,
                   ahead);
      }
      if (gradients.dx.wanted()) {
        for (int64_t block = first; block < some.end; ++block) {
          std::fill_n(piece_of(block), plan_.piece_floats(), 0.0F);
          for (const SparseMatrix& dz : by_corner) {
            multiply({dz, piece_of(block), places, weights_ + block * plan_.block_floats()}, Pass::data_gradient,
                     ahead);
          }
        }
        pair_up(plan_, gradients.dx.view, region, some, scratch.pieces,
                [](auto tag, float* pixel, float* copy, auto real)
                    HWY_ATTR { store_or_add(IfThenElseZero(real, Load(tag, copy)), tag, pixel, true); });
      }
    }
  }

  Plan plan_;
  float* weights_;
  GroupSums sums_;
  PerThread<Scratch, Plan> scratch_;
};

int64_t workspace_bytes(const Threads& threads, const Conv& conv) { return bytes_for<Backward>(threads, conv); }

void backward(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  Carver memory(workspace);
  Backward(threads, conv, memory).run(threads, views, gradients);
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet {

HWY_EXPORT(workspace_bytes);
HWY_EXPORT(backward);

const cpu::ConvAlgorithm cpu::kSparse{
    "sparse",
    [](const Conv& conv, Pass pass) {
      return conv.pools() && !is_narrow(conv.filters) &&
             (pass == Pass::weight_gradient || (pass == Pass::data_gradient && !is_narrow(conv.in.c)));
    },
    [](const Threads& threads, const Conv& conv) { return HWY_DYNAMIC_DISPATCH(workspace_bytes)(threads, conv); },
    nullptr,
    [](const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
       void* workspace) { HWY_DYNAMIC_DISPATCH(backward)(threads, conv, views, gradients, workspace); }};

}  // namespace ringlet
#endif
