// The forward pass: filters to points once, then block by block the input's transform, the products and the output.
#include <algorithm>

#include "kernels/carver.h"
#include "kernels/cpu/blocking/region.h"
#include "kernels/cpu/blocking/repeated.h"
#include "kernels/cpu/conv_algorithm.h"
#include "kernels/cpu/families.h"
#include "kernels/cpu/winograd/passes.h"

namespace ringlet::cpu::winograd {
namespace {

// Filters that come from main memory had better come once for all threads.
bool work_apart(const Threads& threads, const Tiling& tiling, int64_t jobs) {
  return jobs >= std::min(2 * threads.count(), Crews::kEnoughJobs) && filter_floats(tiling) <= kFloatsInL3;
}

// A job is a block of tiles, or a chunk of images if the pool runs apart.
class Forward {
 public:
  Forward(const Threads& threads, const Tiling& tiling, Carver& memory)
      : threads_(threads),
        tiling_(tiling),
        jobs_(tiling.fuses_pool() ? ceil_div(tiling.tiles(), block_limit(tiling))
                                  : ceil_div(tiling.conv.in.n, chunk_limit(tiling))),
        crews_(threads, work_apart(threads, tiling, jobs_)),
        u_(Planes::by_panels(*tiling.method, tiling.conv.in.c, tiling.conv.filters, memory)),
        bias_(memory.take<float>(pitch_of(tiling.conv.filters))),
        buffers_(crews_.count(), tiling, memory) {}

  void run(const ConvViews& views) const {
    const Conv& conv = tiling_.conv;
    std::fill_n(bias_, pitch_of(conv.filters), 0.0F);
    if (views.bias) std::copy_n(views.bias.row(), conv.filters, bias_);
    const bool some_bias_is_zero = std::count(bias_, bias_ + conv.filters, 0.0F) > 0;
    const Input input{views.x, bias_, some_bias_is_zero && is_relu(conv.act)};
    threads_.run(ceil_div(conv.filters, kPanel),
                 [&](int64_t panel) { transform_filters_transposed(tiling_, panel * kPanel, views.w, u_); });

    const Output output{views.y, winners_in(conv, views.saved)};
    crews_.take_jobs(jobs_, [&](int64_t job, int crew) {
      const Buffers buffers = buffers_[crew];
      if (tiling_.fuses_pool()) {
        run_block(tiling_, share_of(tiling_.tiles(), jobs_, job, kTileRows), input, output, buffers);
      } else {
        run_chunk({share_of(conv.in.n, jobs_, job)}, input, output, buffers);
      }
    });
  }

 private:
  struct Buffers {
    Planes v;
    Planes sums;
    View unpooled;

    Buffers(const Tiling& tiling, Carver& memory)
        : v(Planes::by_rows(*tiling.method, block_rows(tiling), tiling.conv.in.c, memory)),
          sums(Planes::by_panels(*tiling.method, block_rows(tiling), tiling.conv.filters, memory)),
          unpooled(chunk_buffer(tiling, tiling.conv.unpooled(), memory)) {}
  };

  void run_block(const Tiling& tiling, Span tiles, Input input, const Output& output, const Buffers& buffers) const {
    const Conv& conv = tiling.conv;
    crews_.split_channels(tiling, tiles, conv.in.c,
                          [&](const Block& block) { transform_input(block, input.x, buffers.v); });
    crews_.split_points(tiling, {buffers.v, u_, buffers.sums, tiles.size(), conv.filters, conv.in.c});
    crews_.split_channels(tiling, tiles, conv.filters,
                          [&](const Block& block) { restore_output(block, buffers.sums, input, output); });
  }

  void run_chunk(Chunk chunk, Input input, const Output& output, const Buffers& buffers) const {
    const Conv conv = chunk.of(tiling_.conv);
    const Tiling plain(*tiling_.method, {conv.in, conv.filters, conv.window, conv.act});
    const View unpooled = buffers.unpooled.some_rows(0, plain.out.pixels());
    input.x = chunk.of(input.x, conv.in);
    for_shares({0, plain.tiles()}, block_limit(plain), kTileRows,
               [&](Span tiles) { run_block(plain, tiles, input, {unpooled}, buffers); });
    pool_kernels(crews_.crew())
        ->max_forward(conv.max_pool(), unpooled, chunk.of(output.y, conv.out()), chunk.of(output.winners, conv.out()));
  }

  Threads threads_;
  Tiling tiling_;
  int64_t jobs_;
  Crews crews_;
  Planes u_;
  float* bias_;
  Repeated<Buffers, Tiling> buffers_;  // For each crew.
};

}  // namespace

int64_t forward_bytes(const Threads& threads, const Tiling& tiling) { return bytes_for<Forward>(threads, tiling); }

void forward(const Threads& threads, const Tiling& tiling, const ConvViews& views, void* workspace) {
  Carver memory(workspace);
  Forward(threads, tiling, memory).run(views);
}

}  // namespace ringlet::cpu::winograd
