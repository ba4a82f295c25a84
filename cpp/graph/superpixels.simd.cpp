#include "graph/superpixels.h"

#include <cmath>

namespace pgm::PGM_LEVEL {

Plane<uint8_t> colour_gradient(const Planes<float>& lab) {
  const int width = lab[0].width();
  const int height = lab[0].height();
  Plane<uint8_t> gradient(width, height);
  Plane<float> squares(width, 1);
  for (int y = 0; y < height; ++y) {
    float* __restrict square = squares.data();
    std::fill_n(square, width, 0.f);
    for (const auto& channel : lab) {
      const float* above = channel[std::max(y - 1, 0)];
      const float* row = channel[y];
      const float* below = channel[std::min(y + 1, height - 1)];
      const auto add = [&](int x, int left, int right) {
        const float dx = row[right] - row[left];
        const float dy = below[x] - above[x];
        square[x] += dx * dx + dy * dy;
      };
      add(0, 0, std::min(1, width - 1));
      for (int x = 1; x < width - 1; ++x) add(x, x - 1, x + 1);
      if (width > 1) add(width - 1, width - 2, width - 1);
    }
    uint8_t* __restrict level = gradient[y];
    for (int x = 0; x < width; ++x) {
      level[x] = std::min(static_cast<int>(7 * std::sqrt(std::sqrt(square[x]))), kGradientLevels - 1);
    }
  }
  return gradient;
}

}  // namespace pgm::PGM_LEVEL
