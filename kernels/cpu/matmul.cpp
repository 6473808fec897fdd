// Matmul on the product in gemm.h. What is decided here is which operand to pack, and how much of it at once.
#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/gemm.h"

namespace ringlet {

using namespace cpu;

namespace {

// b is packed a slab at a time, so that a large one needs little workspace and is still in cache when it is used.
constexpr int64_t kSlabDepth = 256;
constexpr int64_t kSlabCols = 1536;
constexpr int64_t kSkinnyRows = 128;

// A dense layer's forward pass: a few rows times large weights whose rows run along k. Packing those would cost as much
// as the product, so we compute the transpose, c' = b a', which reads them where they lie and packs the few rows.
bool is_skinny(const Matmul& matmul) { return matmul.transpose_b && matmul.m <= kSkinnyRows && matmul.m < matmul.n; }

struct Scratch {
  int64_t* a_rows;
  int64_t* a_cols;
  int64_t* b_rows;
  int64_t* b_cols;
  int64_t* c_rows;
  float* packed_a = nullptr;
  float* packed_b = nullptr;
  float* transposed_c = nullptr;

  Scratch(const Matmul& matmul, Carver& memory)
      : a_rows(memory.take<int64_t>(matmul.m)),
        a_cols(memory.take<int64_t>(matmul.k)),
        b_rows(memory.take<int64_t>(matmul.k)),
        b_cols(memory.take<int64_t>(matmul.n)),
        c_rows(memory.take<int64_t>(std::max(matmul.m, matmul.n))) {
    if (is_skinny(matmul) || matmul.transpose_a) packed_a = memory.take<float>(packed_floats(matmul.k, matmul.m));
    if (is_skinny(matmul)) {
      transposed_c = memory.take<float>(packed_floats(matmul.n, matmul.m));
    } else {
      packed_b = memory.take<float>(packed_floats(std::min(matmul.k, kSlabDepth), std::min(matmul.n, kSlabCols)));
    }
  }
};

void multiply_skinny(const Threads& threads, const Gather& a, const Gather& b, const Product& c,
                     const Scratch& scratch) {
  const int64_t m = std::ssize(a.rows);
  const int64_t n = std::ssize(b.cols);
  const int64_t pitch = round_up(m, panel_width());
  multiply(threads, b.transposed(), pack(threads, a.transposed(), scratch.packed_a),
           {.base = scratch.transposed_c, .rows = strided_offsets(scratch.c_rows, n, pitch), .width = pitch});

  threads.split(m, n, [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) {
      float* row = c.base + i * c.width;
      for (int64_t j = 0; j < n; ++j) {
        const float sum =
            scratch.transposed_c[j * pitch + i] + (c.bias != nullptr ? c.bias[j] : 0) + (c.accumulate ? row[j] : 0);
        row[j] = c.act == Act::relu && sum < 0 ? 0 : sum;
      }
      std::fill(row + n, row + c.width, 0.0F);
    }
  });
}

// A tile of a transposed a touches a cache line for every k, all in a few cache sets if the pitch is a power of two.
// So it reads a packed copy instead.
Gather repack(const Threads& threads, const Gather& a, const Scratch& scratch) {
  const Panels panels = pack(threads, a.transposed(), scratch.packed_a);
  const int64_t width = panel_width();
  for (int64_t i = 0; i < panels.cols; ++i) scratch.a_rows[i] = i / width * width * panels.rows + i % width;
  return {panels.data, Offsets(scratch.a_rows, panels.cols), strided_offsets(scratch.a_cols, panels.rows, width)};
}

void multiply_in_slabs(const Threads& threads, const Gather& a, const Gather& b, const Product& c, float* packed) {
  const int64_t k = std::ssize(b.rows);
  const int64_t n = std::ssize(b.cols);
  for (int64_t col = 0; col < n; col += kSlabCols) {
    const int64_t cols = std::min(kSlabCols, n - col);
    for (int64_t done = 0; done < k; done += kSlabDepth) {
      const int64_t depth = std::min(kSlabDepth, k - done);
      const bool last = done + depth == k;
      const Panels slab = pack(threads, {b.base, b.rows.subspan(done, depth), b.cols.subspan(col, cols)}, packed);
      multiply(threads, {a.base, a.rows, a.cols.subspan(done, depth)}, slab,
               {.base = c.base + col,
                .rows = c.rows,
                .width = col + cols == n ? c.width - col : cols,
                .accumulate = c.accumulate || done > 0,
                .bias = last && c.bias != nullptr ? c.bias + col : nullptr,
                .act = last ? c.act : Act::none});
    }
  }
}

}  // namespace

int64_t CpuBackend::matmul_bytes(const Matmul& matmul) const { return bytes_for<Scratch>(matmul); }

void CpuBackend::matmul(const Matmul& matmul, View a, View b, View bias, Slot c, void* workspace) {
  Carver memory(workspace);
  const Scratch scratch(matmul, memory);
  const Gather left{a.row(), strided_offsets(scratch.a_rows, matmul.m, matmul.transpose_a ? 1 : a.pitch),
                    strided_offsets(scratch.a_cols, matmul.k, matmul.transpose_a ? a.pitch : 1)};
  const Gather right{b.row(), strided_offsets(scratch.b_rows, matmul.k, matmul.transpose_b ? 1 : b.pitch),
                     strided_offsets(scratch.b_cols, matmul.n, matmul.transpose_b ? b.pitch : 1)};
  Product product{.base = c.view.row(),
                  .width = c.view.pitch,
                  .accumulate = c.accumulates(),
                  .bias = bias.row(),
                  .act = matmul.act};

  if (is_skinny(matmul)) return multiply_skinny(threads_, left, right, product, scratch);
  product.rows = strided_offsets(scratch.c_rows, matmul.m, c.view.pitch);
  multiply_in_slabs(threads_, matmul.transpose_a ? repack(threads_, left, scratch) : left, right, product,
                    scratch.packed_b);
}

}  // namespace ringlet
