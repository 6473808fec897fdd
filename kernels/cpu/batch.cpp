// Bytes to floats. Resizing is separable: vectors blend the input rows under an output row, and then each output pixel
// blends a few neighbours of that one line.
#include <algorithm>
#include <span>

#include "kernels/cpu/families.h"
#include "kernels/resize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/batch.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ringlet::HWY_NAMESPACE {
namespace {

void scale_range(const uint8_t* bytes, float* floats, int64_t count) {
  for_vectors(count, [&](auto tag, int64_t i)
                         HWY_ATTR { StoreU(Div(load_bytes(tag, bytes + i), Set(tag, 255.0F)), tag, floats + i); });
}

// line = `count` consecutive values of the rows under `taps`, blended and scaled to 0..1.
void blend_rows(const uint8_t* bytes, int64_t row_bytes, const ResizeTaps& taps, float* line, int64_t count) {
  const Span rows = taps.span();
  const float scale = 1 / (255 * taps.total_weight());
  for_vectors(count, [&](auto tag, int64_t i) HWY_ATTR {
    auto sum = Zero(tag);
    for (int64_t y = rows.begin; y < rows.end; ++y)
      sum = MulAdd(Set(tag, taps.weight(y)), load_bytes(tag, bytes + y * row_bytes + i), sum);
    StoreU(Mul(sum, Set(tag, scale)), tag, line + i);
  });
}

// What an output column is blended from. Finding that takes three divisions, and it is the same in every line.
struct Column {
  int64_t place;
  Span inputs;
  float scale;
};

// The line passes through a small buffer that slides along it, so an image of any width needs no workspace.
void resize_row(const PrepareBatch& batch, View bytes, View images, int64_t n, int64_t p,
                std::span<const Column> columns) {
  constexpr int64_t kBuffer = 4096;
  float line[kBuffer];
  Span buffered;
  const int64_t row_bytes = batch.in.w * bytes.pitch;
  const uint8_t* image = bytes.row<uint8_t>(batch.in.pixel(batch.source(n), 0, 0));
  const ResizeTaps rows(p, batch.in.h, batch.size.h);

  for (const auto& [q, cols, scale] : columns) {
    const ResizeTaps taps(q, batch.in.w, batch.size.w);
    float* pixel = images.row(batch.out().pixel(n, p, q));
    for (int64_t c = 0; c < bytes.pitch; ++c) {
      float sum = 0;
      for (int64_t x = cols.begin; x < cols.end; ++x) {
        const int64_t place = x * bytes.pitch + c;
        if (!buffered.contains(place)) {
          buffered = clip(place - kBuffer / 4, kBuffer, row_bytes);  // The next pixels look back a little.
          blend_rows(image + buffered.begin, row_bytes, rows, line, buffered.size());
        }
        sum += taps.weight(x) * line[place - buffered.begin];
      }
      pixel[c] = sum * scale;
    }
  }
}

void resize_lines(const PrepareBatch& batch, View bytes, View images, Span lines) {
  constexpr int64_t kColumns = 512;  // At a time.
  Column columns[kColumns];
  for (int64_t first = 0; first < batch.size.w; first += kColumns) {
    const int64_t count = std::min(kColumns, batch.size.w - first);
    for (int64_t i = 0; i < count; ++i) {
      const ResizeTaps taps(first + i, batch.in.w, batch.size.w);
      columns[i] = {first + i, taps.span(), 1 / taps.total_weight()};
    }
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      resize_row(batch, bytes, images, line / batch.size.h, line % batch.size.h, {columns, columns + count});
    }
  }
}

}  // namespace
}  // namespace ringlet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringlet::cpu {

HWY_EXPORT(scale_range);
HWY_EXPORT(resize_lines);

namespace {

struct CpuBatch final : OnThreads<BatchKernels> {
  using OnThreads::OnThreads;

  void prepare(const PrepareBatch& batch, View bytes, View images) override {
    if (batch.size == Extent(batch.in.h, batch.in.w)) {
      const int64_t pixels = batch.size.area();
      threads_.run(batch.in.n, [&](int64_t n) {
        HWY_DYNAMIC_DISPATCH(scale_range)(bytes.row<uint8_t>(batch.source(n) * pixels), images.row(n * pixels),
                                          pixels * bytes.pitch);
      });
    } else {
      threads_.split(batch.in.n * batch.size.h, batch.size.w * batch.in.c, [&](int64_t first, int64_t count) {
        HWY_DYNAMIC_DISPATCH(resize_lines)(batch, bytes, images, {first, first + count});
      });
    }
  }
};

}  // namespace

std::unique_ptr<BatchKernels> batch_kernels(Threads threads) { return std::make_unique<CpuBatch>(threads); }

}  // namespace ringlet::cpu
#endif
