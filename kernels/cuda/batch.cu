// A batch of images from bytes. Grey and colour pixels are narrower than a packet, so these kernels take a whole image
// or a whole line of one as a row.
#include "kernels/batch.h"
#include "kernels/cuda/common/streaming.cuh"
#include "kernels/framing.h"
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
  images.store_whole(row, col, values);
}

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kMostStagedBytes = 48 * 1024;  // So that several blocks share a multiprocessor.

// Of `from` input lines that become `to`, those that these output lines are made from.
constexpr Span lines_under(Span lines, int64_t from, int64_t to) {
  if (lines.size() <= 0) return {};
  return {ResizeTaps(lines.begin, from, to).span().begin, ResizeTaps(lines.end - 1, from, to).span().end};
}

// A block makes a band of lines of one image.
constexpr int kBandLines = 8;

struct ResizePlan {
  Divisor bands_per_image;
  Divisor pixel_pitch;
  int64_t staged_bytes = 0;  // Stays zero if the input lines of a band do not fit, or the data set is unaligned.

  ResizePlan(const PrepareBatch& batch, View bytes)
      : bands_per_image(ceil_div(batch.size.h, kBandLines)), pixel_pitch(bytes.pitch) {
    // The band's own share, and the reach of a triangle at either end.
    const int64_t most_lines = std::min(ceil_div((kBandLines + 1) * batch.in.h, batch.size.h) + 3, batch.in.h);
    const int64_t needed = most_lines * batch.in.w * bytes.pitch + 2 * kSectorBytes;
    const bool aligned = reinterpret_cast<uintptr_t>(bytes.data) % kWidestAccess == 0;
    if (needed <= kMostStagedBytes && aligned) staged_bytes = needed;
  }
};

// The block copies the sectors that hold `wanted` to shared memory, as far as they are of this image: its neighbour may
// be on its way from the host. Returns where the first wanted byte is there.
__device__ const uint8_t* stage(const uint8_t* data_set, Span image, Span wanted) {
  using Bytes = Packet<uint8_t, kWidestAccess>;
  extern __shared__ __align__(kWidestAccess) uint8_t staged[];
  const int64_t origin = wanted.begin / kSectorBytes * kSectorBytes;
  const uint8_t* const from = data_set + origin;
  const int begin = std::max<int64_t>(image.begin - origin, 0);
  const int end = std::min(round_up(wanted.end, kSectorBytes), image.end) - origin;
#pragma unroll 1
  for (int i = threadIdx.x * Bytes::kSize; i < end; i += kBlockThreads * Bytes::kSize) {
    if (begin <= i && i + Bytes::kSize <= end) {
      write_packet(staged + i, read_packet<Bytes>(from + i));
    } else {
      for (int byte = max(i, begin); byte < min(i + Bytes::kSize, end); ++byte) staged[byte] = from[byte];
    }
  }
  __syncthreads();
  return staged + (wanted.begin - origin);
}

// The weights of ResizeTaps for a loop that walks over the inputs. A GPU is quicker at floats than at 64-bit integers.
class Triangle {
 public:
  __device__ Triangle(int output, int64_t from, int64_t to, int64_t first_input)
      : next_input_(2 * to), next_output_(2 * from) {
    const ResizeTaps taps(output, from, to);
    radius_ = taps.radius();
    offset_ = taps.offset(first_input);
  }

  // Of the present input, in the output or in one that comes later.
  __device__ float weight(int later = 0) const { return fmaxf(radius_ - fabsf(offset_ - later * next_output_), 0); }
  __device__ void advance() { offset_ += next_input_; }

 private:
  float next_input_;
  float next_output_;
  float radius_;
  float offset_;
};

// One element of every line of a band, from the input lines `under` it, the first of which is at `source`. The resize
// is separable: each input line is resized across just once, and then adds to all the band's lines.
__device__ Packet<float, kBandLines> resized_column(const PrepareBatch& batch, const Framing& frame,
                                                    Divisor pixel_pitch, const uint8_t* source, Span under,
                                                    int first_line, int col) {
  const auto [q, channel] = pixel_pitch.divide(col);
  const int pixel = frame.column_of(q, batch.size.w);
  if (!Span{0, batch.size.w}.contains(pixel)) return {};
  const Span cols = ResizeTaps(pixel, frame.cols.size(), batch.size.w).span();
  const Triangle from_left(pixel, frame.cols.size(), batch.size.w, cols.begin);
  Triangle down(first_line, frame.rows.size(), batch.size.h, under.begin);
  source += (frame.cols.begin + cols.begin) * pixel_pitch.value() + channel;

  Packet<float, kBandLines> sums{};
  Packet<float, kBandLines> weights{};
#pragma unroll 1
  for (int lines_left = under.size(); lines_left > 0; --lines_left, down.advance()) {
    Triangle across = from_left;
    float sum = 0;
    float weight = 0;
#pragma unroll 1
    for (int x = 0; x < static_cast<int>(cols.size()); ++x, across.advance()) {
      sum += across.weight() * source[x * pixel_pitch.value()];
      weight += across.weight();
    }
    for (int line = 0; line < kBandLines; ++line) {
      sums[line] += down.weight(line) * sum;
      weights[line] += down.weight(line) * weight;
    }
    source += batch.in.w * pixel_pitch.value();
  }
  for (int line = 0; line < kBandLines; ++line) {
    const bool is_inside = static_cast<unsigned>(first_line + line) < static_cast<unsigned>(batch.size.h);
    sums[line] = is_inside ? __fdividef(sums[line], weights[line] * UINT8_MAX) : 0;
  }
  return sums;
}

// A row is a line of an image. Each thread computes a column of a tile, which the block then stores line by line.
// Bound by its arithmetic.
template <class P>
__global__ void resize_kernel(ResizePlan plan, PrepareBatch batch, const uint8_t* data_set, Matrix<P> lines) {
  __shared__ __align__(kWidestAccess) typename P::Element tile[kBandLines][kBlockThreads];
  follow_previous_kernel();
  const auto [image, band] = plan.bands_per_image.divide(blockIdx.x);
  const int first = band * kBandLines;
  const int count = min(kBandLines, static_cast<int>(batch.size.h) - first);
  const Framing frame(batch, image);
  const Span under = lines_under(clip(frame.line_of(first), count, batch.size.h), frame.rows.size(), batch.size.h);
  const int64_t line_bytes = batch.in.w * plan.pixel_pitch.value();
  const int64_t top = batch.source(image) * batch.in.h;
  const Span whole{top * line_bytes, (top + batch.in.h) * line_bytes};
  const int64_t window = top + frame.rows.begin;
  const Span wanted{(window + under.begin) * line_bytes, (window + under.end) * line_bytes};
  const uint8_t* const source = plan.staged_bytes > 0 ? stage(data_set, whole, wanted) : data_set + wanted.begin;

#pragma unroll 1
  for (int left = 0; left < lines.pitch; left += kBlockThreads) {
    if (const int col = left + threadIdx.x; col < lines.pitch) {
      const auto column = resized_column(batch, frame, plan.pixel_pitch, source, under, frame.line_of(first), col);
      for (int line = 0; line < kBandLines; ++line) tile[line][threadIdx.x] = column[line];
    }
    __syncthreads();
#pragma unroll 1
    for (unsigned i = threadIdx.x * P::kSize; i < count * kBlockThreads; i += kBlockThreads * P::kSize) {
      const int line = i / kBlockThreads;
      const int col = i % kBlockThreads;
      if (left + col >= lines.pitch) continue;
      lines.write(image * batch.size.h + first + line, left + col, read_packet<P>(&tile[line][col]));
    }
    __syncthreads();
  }
}

// Both are one row. A grey x is the shorter, and is read element by element.
template <class P>
__global__ void standardize_kernel(Grid<P> grid, Standardize channels, bool is_colour, Matrix<P> x, Matrix<P> y) {
  follow_previous_kernel();
  const auto [row, col, outside] = grid.place();
  if (outside) return;
  Floats<P> values;
  if (x.pitch == y.pitch) {
    values = x.load(0, col);
  } else {
    for (int i = 0; i < P::kSize; ++i) values[i] = x.data[(col + i) / Standardize::kColours];
  }
  for (int i = 0; i < P::kSize; ++i) {
    const int c = is_colour ? static_cast<unsigned>(col + i) % Standardize::kColours : 0;
    const auto of_channel = [&](const auto& three) { return c == 0 ? three[0] : c == 1 ? three[1] : three[2]; };
    values[i] = __fdividef(values[i] - of_channel(channels.mean), of_channel(channels.deviation));
  }
  y.store_whole(0, col, values);
}

struct CudaBatch final : OnDevice<BatchKernels> {
  using OnDevice::OnDevice;

  // A data set may be too large for the 32-bit indices of a Matrix, so the kernels get a plain pointer to it.
  void prepare(const PrepareBatch& batch, View bytes, View images) override {
    if (batch.only_scales()) {
      const View whole = joined(images, batch.size.area());
      choose_width<uint8_t>({whole, joined(bytes, batch.size.area())}, [&]<class Bytes>(Bytes) {
        const auto launch = [&](auto kernel) {
          launch_per_packet(device_, "scale_bytes", whole, kernel, batch, bytes.row<uint8_t>(), whole);
        };
        if (images.type == DType::bf16) return launch(scale_bytes_kernel<Like<__nv_bfloat16, Bytes>>);
        launch(scale_bytes_kernel<Like<float, Bytes>>);
      });
    } else {
      const View lines = joined(images, batch.size.w);
      choose_packet({lines}, [&]<class P>(P) {
        const ResizePlan plan(batch, bytes);
        const unsigned blocks = batch.in.n * plan.bands_per_image.value();
        launch_kernel(device_, "resize", resize_kernel<P>, blocks, kBlockThreads, plan.staged_bytes, plan, batch,
                      bytes.row<uint8_t>(), lines);
      });
    }
  }

  void standardize(const Standardize& channels, View x, View y) override {
    choose_packet({flattened(y), flattened(x)}, [&]<class P>(P) {
      launch_per_packet(device_, "standardize", flattened(y), standardize_kernel<P>, channels, y.cols > 1, flattened(x),
                        flattened(y));
    });
  }
};

}  // namespace

std::unique_ptr<BatchKernels> batch_kernels(const Device& device) { return std::make_unique<CudaBatch>(device); }

}  // namespace ringlet::cuda
