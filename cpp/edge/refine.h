// Last stage: the superpixels' labels become pixel labels, one pyramid level at a time, along the edge only.
#pragma once

#include "image/logits.h"
#include "network/network.h"

namespace pgm {

// The pixels near the edge, which are the only ones refined. A pixel is described by three rings of eight
// neighbours. It is in the band if, among itself and its first `reach` rings, one logit is above -doubt and
// one is at or below +doubt.
struct Band {
  int radii[3];
  int reach;
  float doubt;
};

inline constexpr Band kCoarseBand{{1, 3, 6}, 2, 0.5f * kLogitScale};
inline constexpr Band kFineBand{{1, 2, 5}, 2, 0};
inline constexpr Band kMatteBand{{1, 3, 8}, 3, 0};

// A logit of this size or more counts as a sure label.
inline constexpr float kSure = 4 * kLogitScale;

inline constexpr int kBandFeatures = 16;
// The band is worked through in square tiles, each with a halo for the rings. A row of tiles is a strip.
inline constexpr int kTile = 16;
inline constexpr int kHalo = 8;
inline constexpr int kSpan = kTile + 2 * kHalo;

struct BandPixels {
  std::vector<int32_t> positions;  // Offsets into the plane.
  Tensor features;
};

struct EdgeLevel {
  const Planes<uint8_t>& colours;
  const Logits& logits;
  const Logits* detail;  // What the predictor saw within each superpixel; may be null.
};

PGM_PER_LEVEL(
    // The left edges of the strip's tiles that can hold band pixels.
    std::vector<int> tiles_near_edge(const Logits& logits, const Band& band, int top);

    BandPixels describe_band(const EdgeLevel& level, const Band& band, int top,
                             const std::vector<int>& lefts);

    // Bilinear, to twice the size or one less.
    Logits double_logits(const Logits& coarse, int width, int height, int threads);

    // Where a 5 x 5 neighbourhood is in doubt throughout, its mean stands for the pixel. This removes specks
    // and ragged outlines, and leaves confident edges as they are.
    Logits calm_doubt(const Logits& logits);)

struct EdgeNetworks {
  Network coarse;  // For the smallest pyramid level.
  Network fine;    // For every other.
};

// Adds the network's correction to the logits in the band.
void refine_edge(const Planes<uint8_t>& colours, Logits& logits, const Logits* detail, const Band& band,
                 const Network& network, int threads);

}  // namespace pgm
