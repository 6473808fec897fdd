// Bytes to floats. Resizing is separable: vectors blend the input rows under an output row, and then each output pixel
// blends a few neighbours of that one line.
#include <algorithm>
#include <span>

#include "kernels/cpu/families.h"
#include "kernels/framing.h"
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
  int64_t place;     // In the output.
  int64_t position;  // In the resized window.
  Span inputs;
  float scale;
};

// The line passes through a small buffer that slides along it, so an image of any width needs no workspace.
void resize_row(const uint8_t* window, int64_t row_bytes, const ResizeTaps& rows, int64_t from,
                std::span<const Column> columns, View output) {
  constexpr int64_t kBuffer = 4096;
  float line[kBuffer];
  Span buffered;
  for (const auto& [q, position, cols, scale] : columns) {
    const ResizeTaps taps(position, from, output.rows);
    for (int64_t c = 0; c < output.pitch; ++c) {
      float sum = 0;
      for (int64_t x = cols.begin; x < cols.end; ++x) {
        const int64_t place = x * output.pitch + c;
        if (!buffered.contains(place)) {
          buffered = clip(place - kBuffer / 4, kBuffer, from * output.pitch);  // The next pixels look back a little.
          blend_rows(window + buffered.begin, row_bytes, rows, line, buffered.size());
        }
        sum += taps.weight(x) * line[place - buffered.begin];
      }
      output.row(q)[c] = sum * scale;
    }
  }
}

void resize_lines(const PrepareBatch& batch, View bytes, View images, int64_t n, Span lines) {
  constexpr int64_t kColumns = 512;  // At a time.
  const auto [height, width] = batch.size;
  const Framing frame(batch, n);
  const uint8_t* window = bytes.row<uint8_t>(batch.in.pixel(batch.source(n), frame.rows.begin, frame.cols.begin));
  const auto line = [&](int64_t p) { return images.some_rows(batch.out().pixel(n, p, 0), batch.size.w); };
  if (frame.shift != Extent()) std::fill(line(lines.begin).row(), line(lines.end).row(), 0.0F);

  Column columns[kColumns];
  for (int64_t q = 0; q < width;) {
    Column* end = columns;
    for (; q < width && end < columns + kColumns; ++q) {
      const int64_t position = frame.column_of(q, width);
      const ResizeTaps taps(position, frame.cols.size(), width);
      if (Span{0, width}.contains(position)) *end++ = {q, position, taps.span(), 1 / taps.total_weight()};
    }
    for (int64_t p = lines.begin; p < lines.end; ++p) {
      if (!Span{0, height}.contains(frame.line_of(p))) continue;
      const ResizeTaps rows(frame.line_of(p), frame.rows.size(), height);
      resize_row(window, batch.in.w * bytes.pitch, rows, frame.cols.size(), {columns, end}, line(p));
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
    if (batch.only_scales()) {
      const int64_t pixels = batch.size.area();
      threads_.run(batch.in.n, [&](int64_t n) {
        HWY_DYNAMIC_DISPATCH(scale_range)(bytes.row<uint8_t>(batch.source(n) * pixels), images.row(n * pixels),
                                          pixels * bytes.pitch);
      });
    } else {
      threads_.split(batch.in.n * batch.size.h, batch.size.w * batch.in.c, [&](int64_t first, int64_t count) {
        for (int64_t n = first / batch.size.h; n * batch.size.h < first + count; ++n) {
          HWY_DYNAMIC_DISPATCH(resize_lines)(batch, bytes, images, n,
                                             clip(first - n * batch.size.h, count, batch.size.h));
        }
      });
    }
  }

  void standardize(const Standardize& channels, View x, View y) override {
    threads_.split(y.rows, y.cols, [&](int64_t first, int64_t count) {
      for (int64_t c = 0; c < y.cols; ++c) {
        const float* from = x.row() + c % x.cols;
        const float mean = channels.mean[c];
        const float scale = 1 / channels.deviation[c];
        for (int64_t i = first; i < first + count; ++i) y.row(i)[c] = (from[i * x.pitch] - mean) * scale;
      }
    });
  }
};

}  // namespace

std::unique_ptr<BatchKernels> batch_kernels(Threads threads) { return std::make_unique<CpuBatch>(threads); }

}  // namespace ringlet::cpu
#endif
