// What becomes of a product's sums, in every tier: out = max_pool(act(sum + bias + old value)), with zeros in the
// padding. Each tier has its sums in another pattern of registers, so a warp first lays a strip of them out in shared
// memory. From there neighbouring lanes take neighbouring quads, and the stores fill whole sectors.
#pragma once

#include <cuda_bf16.h>

#include <climits>
#include <cmath>

#include "kernels/cuda/common/quad.cuh"

namespace ringlet::cuda {

constexpr int kStripRows = 16;
constexpr int kPoolArea = 4;  // Of the one max-pool that the epilogue can do: 2 x 2, with a stride of 2.

// kStripRows rows of one warp's sums. The skew puts the rows that it writes at the same time in different banks.
template <int kCols, int kSkew = 8>
struct alignas(sizeof(Quad)) Strip {
  float sums[kStripRows][kCols + kSkew];

  __device__ Quad& quad(int row, int col) { return reinterpret_cast<Quad&>(sums[row][col]); }

  // The 16 x 8 sums from column `first` on, as a tensor core leaves them in the lanes.
  __device__ void put_fragment(int first, const Quad& fragment) {
    const unsigned lane = threadIdx.x % kWarpSize;
    const unsigned col = first + lane % 4 * 2;
    reinterpret_cast<float2&>(sums[lane / 4][col]) = {fragment[0], fragment[1]};
    reinterpret_cast<float2&>(sums[lane / 4 + 8][col]) = {fragment[2], fragment[3]};
  }
};

// Memory that holds f32 or bf16. Asking which at run time costs a branch that all threads take alike, and saves
// compiling every product twice.
class Numbers {
 public:
  explicit Numbers(View view) : data_(view.data), is_bf16_(view.type == DType::bf16) {
    if (view) require_indexable(view, is_bf16_ ? DType::bf16 : DType::f32);
  }

  __device__ Quad load(int first, int count) const {
    return is_bf16_ ? widened(load_quad(static_cast<const __nv_bfloat16*>(data_) + first, count))
                    : load_quad(static_cast<const float*>(data_) + first, count);
  }

  __device__ void store(int first, int count, Quad quad) const {
    if (is_bf16_) {
      store_quad(static_cast<__nv_bfloat16*>(data_) + first, count, narrowed(quad));
    } else {
      store_quad(static_cast<float*>(data_) + first, count, quad);
    }
  }

  __device__ Quad as_stored(Quad quad) const { return is_bf16_ ? widened(narrowed(quad)) : quad; }

 private:
  __device__ static Quad widened(QuadOf<__nv_bfloat16> quad) { return {{quad[0], quad[1], quad[2], quad[3]}}; }
  __device__ static QuadOf<__nv_bfloat16> narrowed(Quad quad) { return {{quad[0], quad[1], quad[2], quad[3]}}; }

  void* data_;
  bool is_bf16_;
};

// The output of a product, and what is done to a sum on its way there.
class Epilogue {
 public:
  explicit Epilogue(Slot out, View bias = {}, Act act = Act::none)
      : out_(out.view),
        bias_(bias),
        accumulates_(out.accumulates()),
        act_(act),
        biased_cols_(bias ? bias.cols : 0),
        cols_(out.view.cols),
        pitch_(out.view.pitch),
        rows_(out.view.rows),
        width_(out.view.pitch),
        image_step_(out.view.pitch) {}

  // For a weight gradient, where one row of the product is a whole filter: `count` rows of the view, end to end.
  Epilogue& join_rows(int64_t count) {
    rows_ /= count;
    width_ *= count;
    image_step_ = width_;
    return *this;
  }

  // For a strided data gradient, whose rows go to every stride-th pixel of `images`, starting at `first`.
  Epilogue& spread_rows(const Images& rows, const Images& images, Extent first, Extent stride) {
    grid_ = PixelGrid(rows);
    rows_ = rows.pixels();
    origin_ = images.pixel(0, first.h, first.w) * pitch_.value();
    image_step_ = images.h * images.w * pitch_.value();
    y_step_ = stride.h * images.w * pitch_.value();
    x_step_ = stride.w * pitch_.value();
    return *this;
  }

  // For a max-pool, where every kPoolArea rows of the product are one window. The winners have the output's pitch.
  Epilogue& pool_rows(View winners) {
    winners_ = winners.row<uint8_t>();
    rows_ *= kPoolArea;
    return *this;
  }

  constexpr int rows() const { return rows_; }
  constexpr int width() const { return width_; }  // Padding included.

  // The whole warp calls this after writing the strip, whose corner is at (top, left) of the product. Columns from
  // `right` on, a multiple of four, are left out.
  template <int kCols, int kSkew>
  __device__ void finish(Strip<kCols, kSkew>& strip, int top, int left, int right = INT_MAX) const {
    constexpr int kLanesPerRow = kCols / kQuad;
    const unsigned lane = threadIdx.x % kWarpSize;
    const int col = lane % kLanesPerRow * kQuad;
    const int rows_per_lane = winners_ != nullptr ? kPoolArea : 1;
    const int end = left + col < min(width_, right) ? min(kStripRows, rows_ - top) : 0;
    const Columns columns = columns_from(left + col);

    __syncwarp();
#pragma unroll 1
    for (int row = lane / kLanesPerRow * rows_per_lane; row < end; row += kWarpSize / kLanesPerRow * rows_per_lane) {
      if (winners_ != nullptr) {
        Quad window[kPoolArea];
        for (int i = 0; i < kPoolArea; ++i) window[i] = strip.quad(row + i, col);
        store_maximum((top + row) / kPoolArea, columns, window);
      } else {
        store(top + row, columns, strip.quad(row, col));
      }
    }
    __syncwarp();  // The next strip may use the same memory.
  }

 private:
  // What all rows have in common at four neighbouring columns.
  struct Columns {
    int first;
    int stored;  // How many columns the output has from `first` on.
    Quad bias;
    QuadOf<bool> padding;
  };

  __device__ Columns columns_from(int first) const {
    Columns columns{first, width_ - first, {}, {}};
    if (first < biased_cols_) columns.bias = bias_.load(first, biased_cols_ - first);
    for (int i = 0; i < kQuad; ++i) columns.padding[i] = pitch_.divide(first + i).remainder >= cols_;
    return columns;
  }

  __device__ Quad activated(const Columns& columns, Quad sums) const {
    sums += columns.bias;
    sums = activate(act_, sums);
    for (int i = 0; i < kQuad; ++i) {
      if (columns.padding[i]) sums[i] = 0;
    }
    return sums;
  }

  __device__ void store(int row, const Columns& columns, Quad sums) const {
    const Pixel pixel = grid_.pixel(row);
    const int at = origin_ + pixel.image * image_step_ + pixel.y * y_step_ + pixel.x * x_step_ + columns.first;
    if (accumulates_) sums += out_.load(at, columns.stored);
    out_.store(at, columns.stored, activated(columns, sums));
  }

  // Values are rounded before they are compared, so that the winner is the one that a separate max-pool would find.
  __device__ void store_maximum(int row, const Columns& columns, const Quad (&window)[kPoolArea]) const {
    Quad best{{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    QuadOf<uint8_t> winner{};
    for (int place = 0; place < kPoolArea; ++place) {
      const Quad value = out_.as_stored(activated(columns, window[place]));
      for (int i = 0; i < kQuad; ++i) {
        if (value[i] > best[i] || isnan(value[i])) {
          best[i] = value[i];
          winner[i] = place;
        }
      }
    }
    const int at = row * width_ + columns.first;
    out_.store(at, columns.stored, best);
    store_quad(winners_ + at, columns.stored, winner);
  }

  Numbers out_;
  Numbers bias_;
  uint8_t* winners_ = nullptr;
  bool accumulates_;
  Act act_;
  int biased_cols_;
  int cols_;
  Divisor pitch_;
  int rows_;
  int width_;

  // Unless rows are spread, each counts as an image of one pixel.
  PixelGrid grid_;
  int origin_ = 0;
  int image_step_;
  int y_step_ = 0;
  int x_step_ = 0;
};

}  // namespace ringlet::cuda
