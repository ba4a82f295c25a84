#include "edge/refine.h"

#include <cstring>

#include "core/pool.h"

namespace pgm {

struct RefinedTile {
  struct Change {
    int32_t position;
    int8_t logit;
  };

  int left;
  std::array<int8_t, kSpan * kSpan> seen{};  // The logits that its changes depend on.
  std::vector<Change> changes{};

  RefinedTile(const Logits& logits, int left, int top, int radius) : left(left) {
    const Box reach =
        Box{left, top, left + kTile, top + kTile}.grown(radius, radius).clipped(logits.bounds());
    for (int y = reach.y0; y < reach.y1; ++y)
      std::copy_n(logits[y] + reach.x0, reach.width(), &seen[(y - reach.y0) * kSpan]);
  }
};

namespace {

// Replaces the strip's tiles. One whose logits are as they were is kept, and the others go through the
// network.
void refine_strip(const EdgeLevel& level, const Band& band, const Network& network, int top,
                  RefinedStrip& strip) {
  const RefinedStrip earlier = std::exchange(strip, {});
  auto known = earlier.begin();
  std::vector<int> lefts;
  std::vector<RefinedTile*> fresh;
  for (const int left : PGM_DISPATCH(tiles_near_edge)(level.logits, band, top)) {
    const auto tile = std::make_shared<RefinedTile>(level.logits, left, top, band.radii[2]);
    while (known != earlier.end() && (*known)->left < left) ++known;
    const bool unchanged = known != earlier.end() && (*known)->left == left &&
                           std::memcmp((*known)->seen.data(), tile->seen.data(), tile->seen.size()) == 0;
    strip.push_back(unchanged ? *known : tile);
    if (!unchanged) {
      lefts.push_back(left);
      fresh.push_back(tile.get());
    }
  }
  auto [positions, tile_ends, features] = PGM_DISPATCH(describe_band)(level, band, top, lefts);
  if (positions.empty()) return;
  const Tensor output = network.run_rows(std::move(features));
  const int8_t* logit = level.logits.data();
  int i = 0;
  for (int tile = 0; tile < std::ssize(fresh); ++tile) {
    fresh[tile]->changes.resize(tile_ends[tile] - i);
    for (auto& change : fresh[tile]->changes) {
      change = {positions[i], quantise(logit[positions[i]] + kLogitScale * output[i][0])};
      ++i;
    }
  }
}

}  // namespace

RefinedLevel refine_edge(const Planes<uint8_t>& colours, Logits& logits, const Logits* detail,
                         const Band& band, const Network& network, int threads, RefinedLevel earlier) {
  RefinedLevel strips = std::move(earlier);
  strips.resize((logits.height() + kTile - 1) / kTile);
  parallel_for(strips.size(), threads, [&](int strip) {
    refine_strip({colours, logits, detail}, band, network, strip * kTile, strips[strip]);
  });
  // Tiles read each other's logits, so nothing is written until all are done.
  int8_t* logit = logits.data();
  for (const RefinedStrip& strip : strips) {
    for (const auto& tile : strip) {
      for (const auto [position, value] : tile->changes) logit[position] = value;
    }
  }
  return strips;
}

}  // namespace pgm
