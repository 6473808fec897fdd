// A batch of images from bytes. Grey and colour pixels are narrower than a packet, so these kernels take a whole image
// or a whole line of one as a row.
#include "kernels/cuda/streaming.cuh"
#include "kernels/resize.h"

namespace ringlet::cuda {
namespace {

// `count` rows of the view, end to end.
View joined(View view, int64_t count) {
  return {view.data, view.type, view.rows / count, view.pitch * count, view.pitch * count};
}

// For images that keep their size. A row is an image, and a thread loads up to 16 of its bytes. Bound by memory
// traffic.
template <class P>
__global__ void scale_bytes_kernel(Grid<P> grid, PrepareBatch batch, const uint8_t* data_set, Matrix<P> images) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const auto bytes = read_packet<Like<uint8_t, P>>(data_set + batch.source(row) * images.pitch + col);
  Floats<P> values;
  for (int i = 0; i < P::kSize; ++i) values[i] = bytes[i] * (1.0F / UINT8_MAX);
  images.store(row, col, values);
}

// A row is a line of an image, so a thread's elements share their vertical taps. Bound by finding the horizontal ones.
template <class P>
__global__ void resize_kernel(Grid<P> grid, PrepareBatch batch, Divisor height, Divisor pixel_pitch,
                              const uint8_t* data_set, Matrix<P> lines) {
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const auto [image, line] = height.divide(row);
  const uint8_t* const source = data_set + batch.in.pixel(batch.source(image), 0, 0) * pixel_pitch.value();
  const ResizeTaps down(line, batch.in.h, batch.size.h);
  const Span rows = down.span();

  Floats<P> values;
#pragma unroll
  for (int i = 0; i < P::kSize; ++i) {
    const auto [pixel, channel] = pixel_pitch.divide(col + i);
    const ResizeTaps across(pixel, batch.in.w, batch.size.w);
    const Span cols = across.span();
    float sum = 0;
    float total_weight = 0;
#pragma unroll 1
    for (int y = rows.begin; y < rows.end; ++y) {
#pragma unroll 1
      for (int x = cols.begin; x < cols.end; ++x) {
        const float weight = down.weight(y) * across.weight(x);
        sum += weight * source[batch.in.pixel(0, y, x) * pixel_pitch.value() + channel];
        total_weight += weight;
      }
    }
    values[i] = sum / (total_weight * UINT8_MAX);
  }
  lines.store(row, col, values);
}

}  // namespace

// A data set may be too large for the 32-bit indices of a Matrix, so the kernels get a plain pointer to it.
void prepare_batch(const Device& device, const PrepareBatch& batch, View bytes, View images) {
  if (batch.size == Extent(batch.in.h, batch.in.w)) {
    const View whole = joined(images, batch.size.area());
    choose_width<uint8_t>({whole, joined(bytes, batch.size.area())}, [&]<class Bytes>(Bytes) {
      const auto launch = [&](auto kernel) {
        launch_per_packet(device, "scale_bytes", whole, kernel, batch, bytes.row<uint8_t>(), whole);
      };
      if (images.type == DType::bf16) return launch(scale_bytes_kernel<Like<__nv_bfloat16, Bytes>>);
      launch(scale_bytes_kernel<Like<float, Bytes>>);
    });
  } else {
    const View lines = joined(images, batch.size.w);
    choose_packet({lines}, [&]<class P>(P) {
      launch_per_packet(device, "resize", lines, resize_kernel<P>, batch, Divisor(batch.size.h), Divisor(images.pitch),
                        bytes.row<uint8_t>(), lines);
    });
  }
}

}  // namespace ringlet::cuda
