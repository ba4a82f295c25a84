// First stage: the caller's pixels to an 8-bit pyramid, and from there to the working grid.
#pragma once

#include <vector>

#include "core/plane.h"
#include "core/simd.h"
#include "image/logits.h"

namespace pgm {

enum class Sample { uint8, uint16, float16, float32, float64 };

// The values that stand for black, for white and for full opacity. Bytes are taken as they are.
struct Levels {
  double black;
  double white;
  double opaque;
};

// The caller's array: grey, grey and opacity, RGB or RGBA. Strides are in bytes and may be negative.
struct ImageView {
  const char* data;
  int width, height, channels;
  ptrdiff_t row_stride, pixel_stride, channel_stride;
  Sample sample;
  Levels levels;

  Box bounds() const { return {0, 0, width, height}; }
};

// A private copy of a window of the image. Level 0 is full size; each next level halves it, rounding up.
struct Pyramid {
  std::vector<Planes<uint8_t>> levels;
  Plane<uint8_t> opacity;  // Of level 0. Empty for an opaque window.
};

PGM_PER_LEVEL(
    // Both halve until a level has fewer than `smallest` pixels.
    void add_levels(Pyramid& pyramid, int64_t smallest, int threads);
    Pyramid build_pyramid(const ImageView& image, Box window, int64_t smallest, int threads);

    // Stretches the rectangle (0, 0, extent_x, extent_y) of `source` over width x height, with a tent
    // filter that widens when shrinking. Pixels past the border repeat it.
    Plane<float> resample_bytes(const Plane<uint8_t>& source, float extent_x, float extent_y, int width,
                                int height);
    Plane<float> resample(const Plane<float>& source, float extent_x, float extent_y, int width, int height);

    // The whole window at width x height, from the smallest level that is no smaller.
    Planes<float> resample_window(const Pyramid& pyramid, int width, int height);

    // sRGB in 0..255 to CIE Lab under D65.
    Planes<float> to_lab(const Planes<float>& rgb);

    // Quantises logits that are already multiplied by kLogitScale.
    Logits to_logits(const Plane<float>& scaled);)

}  // namespace pgm
