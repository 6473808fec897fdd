#include "kernels/framing.h"
#include "kernels/reference/families.h"
#include "kernels/reference/formula.h"
#include "kernels/resize.h"

namespace ringlet::reference {
namespace {

struct ReferenceBatch final : BatchKernels {
  void prepare(const PrepareBatch& batch, View bytes, View images) override {
    define(overwrite(images), batch.out(), [&](int64_t n, int64_t p, int64_t q, int64_t c) {
      const Framing frame(batch, n);
      const int64_t line = frame.line_of(p);
      const int64_t column = frame.column_of(q, batch.size.w);
      if (!within(line, batch.size.h) || !within(column, batch.size.w)) return 0.0;
      const ResizeTaps rows(line, frame.rows.size(), batch.size.h);
      const ResizeTaps cols(column, frame.cols.size(), batch.size.w);
      const auto weight = [&](int64_t y, int64_t x) { return double{rows.weight(y)} * cols.weight(x); };
      const double sum = sum_over(rows.span(), cols.span(), [&](int64_t y, int64_t x) {
        const int64_t pixel = batch.in.pixel(batch.source(n), frame.rows.begin + y, frame.cols.begin + x);
        return weight(y, x) * bytes.row<uint8_t>(pixel)[c];
      });
      return sum / sum_over(rows.span(), cols.span(), weight) / 255;
    });
  }

  void standardize(const Standardize& channels, View x, View y) override {
    define(overwrite(y),
           [&](int64_t i, int64_t c) { return (at(x, i, c % x.cols) - channels.mean[c]) / channels.deviation[c]; });
  }
};

}  // namespace

std::unique_ptr<BatchKernels> batch_kernels() { return std::make_unique<ReferenceBatch>(); }

}  // namespace ringlet::reference
