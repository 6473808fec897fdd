// The backward pass behind a max-pool. Only a pool's winner gets a gradient, and only if ReLU let it through, so behind
// a 2x2 pool at least three quarters of dz are zero. With dz as a sparse matrix of filters by places in x,
//   dw[filter] += sum over the filter's winners of dz x[the patch at the winner's place]
//   dx[the patch at a place] += sum over the filters that won there of dz w[filter]
// Either sum stays in registers, as vectors of channels, and its terms come from a piece of x or of w in the L1 cache.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/group_sums.h"
#include "kernels/cpu/blocking/repeated.h"
#include "kernels/cpu/sparse/blocks.h"
#include "kernels/cpu/sparse/product.h"

namespace ringlet::cpu {
namespace sparse {
namespace {

constexpr int64_t kBlocksAtOnce = 4;  // Copied together, so that whole cache lines of x and dx are used.
constexpr int64_t kTasksPerThread = 2;
constexpr int64_t kMostRunsAhead = 256;  // Of memory, fetched while the piece before them is multiplied.

struct Scratch {
  WinnerLists lists;
  SparseMatrix* by_corner;
  float* pieces;                     // Of x or dx, one for each block.
  int64_t* places;                   // Of a patch's vectors in such a piece.
  std::span<const std::byte>* runs;  // What the next piece needs.

  Scratch(const Plan& plan, Carver& memory)
      : lists({plan.conv, plan.largest_piece, plan.pitch, plan.filter_floats(), plan.filter_groups()}, memory),
        by_corner(memory.take<SparseMatrix>(plan.filter_groups())),
        pieces(memory.take<float>(kBlocksAtOnce * plan.piece_floats)),
        places(memory.take<int64_t>(plan.vectors)),
        runs(memory.take<std::span<const std::byte>>(kMostRunsAhead)) {}
};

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
      : plan_(conv, vector_lanes()),
        weights_(memory.take<float>(plan_.narrow ? 0 : bias_place())),
        sums_(plan_.cuts.n, bias_place() + conv.filters, memory),
        scratch_(threads.count(), plan_, memory) {}

  // A task is a group of images and some of the blocks. Each task lists the winners anew, so the blocks are divided
  // only as far as the threads need.
  void run(const Threads& threads, const ConvViews& views, const ConvGradients& gradients) const {
    const int64_t tasks = threads.count() == 1 ? 1 : kTasksPerThread * threads.count();
    const int64_t parts = std::min(plan_.blocks, ceil_div(tasks, sums_.groups()));
    if (gradients.dx.wanted()) for_each_filter(threads, [&](int64_t f) { pack_filter(plan_, f, views.w, weights_); });
    threads.run_numbered(sums_.groups() * parts, [&](int64_t task, int thread) {
      run_task(task / parts, share_of(plan_.blocks, parts, task % parts), views, gradients, scratch_[thread]);
    });
    if (!gradients.dw.wanted() && !gradients.dbias.wanted()) return;
    const float* total = sums_.total(threads);
    if (gradients.dbias.wanted()) deliver_row(total + bias_place(), gradients.dbias);
    if (gradients.dw.wanted())
      for_each_filter(threads, [&](int64_t f) { unpack_filter(plan_, f, total, gradients.dw); });
  }

 private:
  int64_t bias_place() const { return plan_.blocks * plan_.block_floats(); }  // Among the sums, after dw's.

  template <class Visit>
  void for_each_filter(const Threads& threads, const Visit& visit) const {
    threads.split(plan_.conv.filters, plan_.blocks * plan_.filter_floats(), [&](int64_t first, int64_t count) {
      for (int64_t f = first; f < first + count; ++f) visit(f);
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
    if (is_relu(conv.act)) add(views.y, plan_.out, piece);
    if (gradients.dw.wanted()) add(views.x, conv.in, plan_.fresh(piece));
    if (gradients.dx.wanted()) add(gradients.dx.view, conv.in, plan_.fresh(piece));
    return {table, table + count};
  }

  void clear(View dx, const Region& region, Span blocks) const {
    const Span channels{blocks.begin * plan_.lanes, blocks.end == plan_.blocks ? dx.pitch : blocks.end * plan_.lanes};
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
      places[i] = i / plan_.row_vectors * region.cols.size() * plan_.pitch + i % plan_.row_vectors * plan_.lanes;
    }
    for (int64_t first = blocks.begin; first < blocks.end; first += kBlocksAtOnce) {
      const Span some{first, std::min(first + kBlocksAtOnce, blocks.end)};
      const auto piece_of = [&](int64_t block) { return scratch.pieces + (block - first) * plan_.piece_floats; };
      if (gradients.dw.wanted()) {
        copy_blocks(plan_, x, region, some, scratch.pieces);
        for (int64_t block = first; block < some.end; ++block)
          multiply({by_filter, piece_of(block), places, sums + block * plan_.block_floats()}, Pass::weight_gradient,
                   ahead);
      }
      if (gradients.dx.wanted()) {
        for (int64_t block = first; block < some.end; ++block) {
          std::fill_n(piece_of(block), plan_.piece_floats, 0.0F);
          for (const SparseMatrix& dz : by_corner) {
            multiply({dz, piece_of(block), places, weights_ + block * plan_.block_floats()}, Pass::data_gradient,
                     ahead);
          }
        }
        add_blocks(plan_, gradients.dx.view, region, some, scratch.pieces);
      }
    }
  }

  Plan plan_;
  float* weights_;
  GroupSums sums_;
  Repeated<Scratch, Plan> scratch_;
};

bool handles(const Conv& conv, Pass pass) {
  return conv.pools() && !is_narrow(conv.filters) &&
         (pass == Pass::weight_gradient || (pass == Pass::data_gradient && !is_narrow(conv.in.c)));
}

int64_t workspace_bytes(const Threads& threads, const Conv& conv) { return bytes_for<Backward>(threads, conv); }

void backward(const Threads& threads, const Conv& conv, const ConvViews& views, const ConvGradients& gradients,
              void* workspace) {
  Carver memory(workspace);
  Backward(threads, conv, memory).run(threads, views, gradients);
}

}  // namespace
}  // namespace sparse

const ConvAlgorithm kSparse{"sparse", sparse::handles, sparse::workspace_bytes, /*forward=*/nullptr, sparse::backward};

}  // namespace ringlet::cpu
