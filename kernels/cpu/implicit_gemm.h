// The three passes of a plain convolution as matrix products over zero-padded copies of the images (see gemm.h).
//
// Each class works through a batch in chunks of up to `conv.in.n` images, so that the copies stay in cache. Its
// constructor lays out its workspace, begin() does what serves all chunks, and run() takes one chunk.
#pragma once

#include "kernels/cpu/gemm.h"

namespace ringlet::cpu {

// Images inside a border of zeros, so that no window needs a bounds check.
class PaddedImages {
 public:
  PaddedImages(const Images& shape, Extent border, Carver& memory);

  const float* data() const { return data_; }
  int64_t offset(int64_t image, int64_t y, int64_t x) const { return padded_.pixel(image, y, x) * pitch_; }
  void fill(const Threads& threads, View images) const;

 private:
  Images shape_;
  Extent border_;
  Images padded_;
  int64_t pitch_;
  float* data_;
};

// The im2col matrix of x: a row for each output pixel and a column for each tap (r, s, c) of a filter.
class Patches {
 public:
  Patches(const Conv& conv, Carver& memory);

  void begin() const;
  Gather of(const Threads& threads, View x) const;

  int64_t taps() const { return conv_.window.size.area() * conv_.in.c; }
  Offsets taps_in_filter() const { return {weight_taps_, weight_taps_ + taps()}; }

 private:
  Conv conv_;
  PaddedImages padded_;
  int64_t* corners_;
  int64_t* image_taps_;
  int64_t* weight_taps_;
};

// z[pixel, filter] = act(patches[pixel, tap] w'[tap, filter] + bias)
class ConvForward {
 public:
  ConvForward(const Conv& conv, Carver& memory);

  void begin(const Threads& threads, View w);
  void run(const Threads& threads, View x, View bias, View z) const;

 private:
  Conv conv_;
  Patches patches_;
  int64_t* filters_;
  int64_t* z_rows_;
  float* packed_;
  Panels weights_;
};

// dw'[tap, filter] = patches'[tap, pixel] dz[pixel, filter], summed over the chunks.
class ConvWeightGradient {
 public:
  ConvWeightGradient(const Conv& conv, Carver& memory);

  void begin();
  void run(const Threads& threads, View x, View dz);
  void finish(const Threads& threads, Slot dw) const;

 private:
  Conv conv_;
  Patches patches_;
  int64_t* rows_;  // Of dz and of the sums, which have the same pitch.
  int64_t* filters_;
  float* packed_;
  View sums_;
  bool started_ = false;
};

// dx[pixel, c] = dz[pixel, (r, s, filter)] w[(r, s, filter), c]: a convolution of dz with the mirrored filters.
// With a stride, an input pixel meets only every stride-th tap. Pixels that meet the same taps form a phase, and each
// phase is a product of its own, so nothing is multiplied by the zeros between strides.
class ConvDataGradient {
 public:
  ConvDataGradient(const Conv& conv, Carver& memory);

  void begin(const Threads& threads, View w) const;
  void run(const Threads& threads, View dz, Slot dx) const;

 private:
  struct Phase;

  template <class Visit>
  void for_each_phase(const Visit& visit) const;

  Conv conv_;
  Extent border_;
  PaddedImages padded_;
  int64_t* dz_rows_;
  int64_t* dz_taps_;
  int64_t* dx_rows_;
  int64_t* weight_taps_;
  int64_t* channels_;
  float* packed_;
};

}  // namespace ringlet::cpu
