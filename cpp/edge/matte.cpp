#include "edge/matte.h"

#include <bit>
#include <cstring>

#include "core/pool.h"
#include "core/runs.h"

namespace pgm {
namespace {

static_assert(std::endian::native == std::endian::little);

// Red, green, blue and a constant one. In a weighted sum, the last lane is the sum of the weights.
using Colour = float __attribute__((vector_size(16)));

Colour colour_at(const Planes<uint8_t>& colours, ptrdiff_t at) {
  using Integers = int32_t __attribute__((vector_size(16)));
  return __builtin_convertvector(
      Integers{colours[0].data()[at], colours[1].data()[at], colours[2].data()[at], 1}, Colour);
}

// The mean background and foreground of the nearest pure pixels in eight directions, nearer ones counting
// more.
std::array<Colour, 2> nearby_colours(const Planes<uint8_t>& colours, const Plane<uint8_t>& alpha, int x,
                                     int y) {
  constexpr int kFarthest = 2 * kMatteBand.radii[2] + 1;
  constexpr int kSteps[] = {1, 2, 3, 5, 8, 12, kFarthest};
  const ptrdiff_t width = alpha.width();
  const ptrdiff_t here = y * width + x;
  const bool clear_of_border = alpha.bounds().grown(-kFarthest, -kFarthest).contains(x, y);
  // The pixel itself stands in where a thin part has no pure pixel.
  const Colour own = 1e-6f * colour_at(colours, here);
  Colour sums[] = {own, own};
  for (const auto& [dx, dy] :
       {std::pair{1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}, {-1, -1}, {0, -1}, {1, -1}}) {
    for (const int step : kSteps) {
      if (!clear_of_border && !alpha.bounds().contains(x + step * dx, y + step * dy)) break;
      const ptrdiff_t there = here + step * (dy * width + dx);
      const uint8_t found = alpha.data()[there];
      if (found != 0 && found != 255) continue;
      sums[found == 255] += 1.f / (step * step * (dx * dx + dy * dy)) * colour_at(colours, there);
      break;
    }
  }
  return {sums[0] / sums[0][3], sums[1] / sums[1][3]};
}

}  // namespace

Plane<uint8_t> estimate_alpha(const Planes<uint8_t>& colours, const Logits& logits,
                              const MatteNetworks& networks, int threads) {
  // In this plane -kSure is transparent and +kSure opaque.
  constexpr int8_t kOpaque = kSure;
  const size_t size = logits.size();
  Logits cover(logits.width(), logits.height());
  std::transform(logits.data(), logits.data() + size, cover.data(),
                 [](int8_t logit) { return logit > 0 ? kOpaque : -kOpaque; });
  refine_edge(colours, cover, nullptr, kMatteBand, networks.first, threads);
  refine_edge(colours, cover, nullptr, kMatteBand, networks.second, threads);
  Plane<uint8_t> alpha(logits.width(), logits.height());
  std::transform(logits.data(), logits.data() + size, cover.data(), alpha.data(),
                 [](int8_t logit, int8_t estimate) -> uint8_t {
                   const int8_t value = logit == kCertain || logit == -kCertain ? logit : estimate;
                   // Nearly pure pixels become pure, so that no haze surrounds the object.
                   return value > kOpaque - 4 ? 255 : value < 4 - kOpaque ? 0 : 2 * (value + kOpaque);
                 });
  return alpha;
}

void compose_cutout(const Planes<uint8_t>& colours, const Plane<uint8_t>& alpha,
                    const Plane<uint8_t>& opacity, uint8_t* rgba, ptrdiff_t stride, int threads) {
  const int width = alpha.width();
  for_rows(width, alpha.height(), threads, [&](int y) {
    uint8_t* __restrict row = rgba + y * stride;
    const uint8_t* red = colours[0][y];
    const uint8_t* green = colours[1][y];
    const uint8_t* blue = colours[2][y];
    const uint8_t* cover = alpha[y];
    for (int x = 0, end = width; x < end; ++x) {
      const uint8_t a = cover[x];
      const uint32_t pixel = (red[x] & a) | (green[x] & a) << 8 | (blue[x] & a) << 16 | uint32_t{a} << 24;
      std::memcpy(row + 4 * x, &pixel, 4);
    }
    // find_in_row reads signed bytes, so opaque is -1.
    const auto soft = [](auto a) { return (a != 0) & (a != -1); };
    for (int x = 0; (x = find_in_row(cover, x, width, soft)) < width; ++x) {
      // The nearby foreground, plus the part of the pixel that the blend of both sides leaves unexplained.
      const auto [back, front] = nearby_colours(colours, alpha, x, y);
      const float a = cover[x] / 255.f;
      const Colour unexplained = colour_at(colours, ptrdiff_t{y} * width + x) - a * front - (1 - a) * back;
      const Colour pure = front + a * unexplained;
      for (int c = 0; c < 3; ++c)
        row[4 * x + c] = static_cast<uint8_t>(std::clamp(pure[c], 0.f, 255.f) + 0.5f);
    }
    for (int x = 0; x < opacity.width(); ++x) {
      row[4 * x + 3] = (cover[x] * opacity[y][x] + 127) / 255;
      if (row[4 * x + 3] == 0) std::fill_n(row + 4 * x, 3, 0);
    }
  });
}

}  // namespace pgm
