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
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  const auto bytes = read_packet<Like<uint8_t, P>>(data_set + batch.source(row) * images.pitch + col);
  Floats<P> values;
  for (int i = 0; i < P::kSize; ++i) values[i] = bytes[i] * (1.0F / UINT8_MAX);
  images.store(row, col, values);
}

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kMostStagedBytes = 48 * 1024;  // What a kernel has without asking.

// Of an input image, the lines that the output's lines [first, end) are made from.
constexpr Span lines_under(const PrepareBatch& batch, int64_t first, int64_t end) {
  return {ResizeTaps(first, batch.in.h, batch.size.h).span().begin,
          ResizeTaps(end - 1, batch.in.h, batch.size.h).span().end};
}

// A block makes a band of lines of one image: as many as give each of its threads a packet.
struct ResizePlan {
  Divisor packets_per_line;
  int band;
  Divisor bands_per_image;
  Divisor pixel_pitch;
  int64_t data_set_bytes;
  int64_t staged_bytes = 0;  // Stays zero if the input lines of a band do not fit, or the data set is unaligned.

  ResizePlan(const PrepareBatch& batch, View bytes, int64_t packets)
      : packets_per_line(packets),
        band(std::max<int64_t>(kBlockThreads / packets, 1)),
        bands_per_image(ceil_div(batch.size.h, band)),
        pixel_pitch(bytes.pitch),
        data_set_bytes(bytes.bytes()) {
    int64_t most_lines = 0;
    for (int64_t first = 0; first < batch.size.h; first += band) {
      most_lines = std::max(most_lines, lines_under(batch, first, std::min(first + band, batch.size.h)).size());
    }
    const int64_t needed = most_lines * batch.in.w * bytes.pitch + 2 * kSectorBytes;
    const bool aligned = reinterpret_cast<uintptr_t>(bytes.data) % kWidestAccess == 0;
    if (needed <= kMostStagedBytes && aligned) staged_bytes = needed;
  }
};

// The block copies the sectors that hold `wanted` to shared memory. Returns where its first byte is there.
__device__ const uint8_t* stage(const uint8_t* data_set, int64_t data_set_bytes, Span wanted) {
  using Bytes = Packet<uint8_t, kWidestAccess>;
  extern __shared__ __align__(kWidestAccess) uint8_t staged[];
  const int64_t begin = wanted.begin / kSectorBytes * kSectorBytes;
  const int count = std::min(round_up(wanted.end, kSectorBytes), data_set_bytes) - begin;
  const int whole = count / Bytes::kSize * Bytes::kSize;
  for (int i = threadIdx.x * Bytes::kSize; i < whole; i += kBlockThreads * Bytes::kSize) {
    write_packet(staged + i, read_packet<Bytes>(data_set + begin + i));
  }
  if (const int i = whole + threadIdx.x; i < count) staged[i] = data_set[begin + i];
  __syncthreads();
  return staged + (wanted.begin - begin);
}

// A packet of an output line, whose elements share their vertical taps. `source` starts at input line `top`.
template <class P>
__device__ Floats<P> resized(const PrepareBatch& batch, Divisor pixel_pitch, const uint8_t* source, int top, int line,
                             int col) {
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
        sum += weight * source[batch.in.pixel(0, y - top, x) * pixel_pitch.value() + channel];
        total_weight += weight;
      }
    }
    values[i] = sum / (total_weight * UINT8_MAX);
  }
  return values;
}

// A row is a line of an image. Bound by finding the horizontal taps.
template <class P>
__global__ void resize_kernel(ResizePlan plan, PrepareBatch batch, const uint8_t* data_set, Matrix<P> lines) {
  follow_previous_kernel();
  const auto [image, band] = plan.bands_per_image.divide(blockIdx.x);
  const int first = band * plan.band;
  const int count = min(plan.band, static_cast<int>(batch.size.h) - first);
  const Span under = lines_under(batch, first, first + count);
  const int64_t line_bytes = batch.in.w * plan.pixel_pitch.value();
  const int64_t begin = (batch.source(image) * batch.in.h + under.begin) * line_bytes;
  const uint8_t* const source = plan.staged_bytes > 0
                                    ? stage(data_set, plan.data_set_bytes, {begin, begin + under.size() * line_bytes})
                                    : data_set + begin;

#pragma unroll 1
  for (int i = threadIdx.x; i < count * plan.packets_per_line.value(); i += kBlockThreads) {
    const auto [line, packet] = plan.packets_per_line.divide(i);
    const int col = packet * P::kSize;
    lines.store(image * batch.size.h + first + line, col,
                resized<P>(batch, plan.pixel_pitch, source, under.begin, first + line, col));
  }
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
      const ResizePlan plan(batch, bytes, lines.pitch / P::kSize);
      const unsigned blocks = batch.in.n * plan.bands_per_image.value();
      launch_kernel(device, "resize", resize_kernel<P>, blocks, kBlockThreads, plan.staged_bytes, plan, batch,
                    bytes.row<uint8_t>(), lines);
    });
  }
}

}  // namespace ringlet::cuda
