#include "pipeline/matte.h"

#include <bit>
#include <cstring>

#include "pipeline/marks.h"
#include "runtime/pool.h"

namespace pgm {
namespace {

static_assert(std::endian::native == std::endian::little);

using Colour = std::array<float, 3>;

// The nearest pixels of the wanted opacity in eight directions, nearer ones counting more.
Colour nearby_colour(const Planes<uint8_t>& colours, const Plane<uint8_t>& alpha, int x, int y,
                     uint8_t wanted) {
  // The pixel itself stands in where a thin part has no pure pixel.
  float total = 1e-6f;
  Colour sum{total * colours[0][y][x], total * colours[1][y][x], total * colours[2][y][x]};
  for (const auto& [dx, dy] :
       {std::pair{1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}, {-1, -1}, {0, -1}, {1, -1}}) {
    for (const int step : {1, 2, 3, 5, 8, 12, 2 * kMatteBand.radii[2] + 1}) {
      if (!alpha.bounds().contains(x + step * dx, y + step * dy)) break;
      const uint8_t found = alpha[y + step * dy][x + step * dx];
      if (found == 255 - wanted) break;
      if (found != wanted) continue;
      const float weight = 1.f / (step * step * (dx * dx + dy * dy));
      for (int c = 0; c < 3; ++c) sum[c] += weight * colours[c][y + step * dy][x + step * dx];
      total += weight;
      break;
    }
  }
  return {sum[0] / total, sum[1] / total, sum[2] / total};
}

}  // namespace

Plane<uint8_t> estimate_alpha(const Planes<uint8_t>& colours, const Logits& logits, const Model& model,
                              int threads) {
  // In this plane -kSure is transparent and +kSure opaque.
  constexpr int8_t kOpaque = kSure;
  const size_t size = logits.size();
  Logits cover(logits.width(), logits.height());
  std::transform(logits.data(), logits.data() + size, cover.data(),
                 [](int8_t logit) { return logit > 0 ? kOpaque : -kOpaque; });
  // The second pass knows from the first which neighbours are pure.
  refine_edge(colours, cover, nullptr, kMatteBand, model.first_matte, threads);
  refine_edge(colours, cover, nullptr, kMatteBand, model.second_matte, threads);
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
    const uint8_t *red = colours[0][y], *green = colours[1][y], *blue = colours[2][y], *cover = alpha[y];
    for (int x = 0, end = width; x < end; ++x) {
      const uint8_t a = cover[x];
      const uint32_t pixel = (red[x] & a) | (green[x] & a) << 8 | (blue[x] & a) << 16 | uint32_t{a} << 24;
      std::memcpy(row + 4 * x, &pixel, 4);
    }
    Marks runs;
    append_runs(reinterpret_cast<const int8_t*>(cover), 0, width, y, runs);
    for (const Run& run : runs) {
      for (int x = run.x0; x < run.x1 && cover[x] != 255; ++x) {
        // The nearby foreground, plus the part of the pixel that the blend of both sides leaves unexplained.
        const Colour front = nearby_colour(colours, alpha, x, y, 255),
                     back = nearby_colour(colours, alpha, x, y, 0);
        const float a = cover[x] / 255.f;
        for (int c = 0; c < 3; ++c) {
          const float unexplained = colours[c][y][x] - a * front[c] - (1 - a) * back[c];
          row[4 * x + c] = static_cast<uint8_t>(std::clamp(front[c] + a * unexplained, 0.f, 255.f) + 0.5f);
        }
      }
    }
    for (int x = 0; x < opacity.width(); ++x) {
      row[4 * x + 3] = (cover[x] * opacity[y][x] + 127) / 255;
      if (row[4 * x + 3] == 0) std::fill_n(row + 4 * x, 3, 0);
    }
  });
}

}  // namespace pgm
