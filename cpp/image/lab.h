// sRGB to CIE Lab under D65, in forms without calls, so that loops over them vectorise.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace pgm {

// For x in [0, 1]. The polynomial fits ((x + 0.055) / 1.055)^2.4 to a relative error of 5e-4.
PGM_FORMULA float srgb_to_linear(float x) {
  const float curve =
      0.00086733138f +
      x * (0.034710445f +
           x * (0.49511195f +
                x * (0.78887162f + x * (-0.58347158f + x * (0.37030773f + x * (-0.1065418f))))));
  return x > 0.04045f ? curve : x * (1 / 12.92f);
}

// For x > 0: a third of the exponent, then two of Newton's steps. Relative error under 2e-6.
PGM_FORMULA float cube_root(float x) {
  const float exponent = static_cast<float>(__builtin_bit_cast(int32_t, x));
  float root = __builtin_bit_cast(float, static_cast<int32_t>(exponent * (1.f / 3)) + 709921077);
  for (int step = 0; step < 2; ++step) root = (2.f / 3) * root + (1.f / 3) * x / (root * root);
  return root;
}

PGM_FORMULA float lab_response(float t) {
  const float root = cube_root(t + 1e-12f);
  return t > 0.008856f ? root : 7.787f * t + 16.f / 116;
}

struct Lab {
  float lightness, a, b;
};

PGM_FORMULA Lab rgb_to_lab(float red, float green, float blue) {
  const float r = srgb_to_linear(red);
  const float g = srgb_to_linear(green);
  const float b = srgb_to_linear(blue);
  const float x = lab_response((0.412453f * r + 0.357580f * g + 0.180423f * b) * (1 / 0.95047f));
  const float y = lab_response(0.212671f * r + 0.715160f * g + 0.072169f * b);
  const float z = lab_response((0.019334f * r + 0.119193f * g + 0.950227f * b) * (1 / 1.08883f));
  return {116 * y - 16, 500 * (x - y), 200 * (y - z)};
}

}  // namespace pgm
