// Last stage: the superpixels' labels become pixel labels, one pyramid level at a time, along the edge only.
#pragma once

#include "pipeline/logits.h"
#include "pipeline/network.h"

namespace pgm {

// A pixel is described by three rings of eight neighbours. It is in the band if the first `reach` rings and
// itself hold both a logit above -doubt and one at or below +doubt.
struct Band {
  int radii[3];
  int reach;
  float doubt;
};

inline constexpr Band kCoarseBand{{1, 3, 6}, 3, 0.5f * kLogitScale};
inline constexpr Band kFineBand{{1, 2, 5}, 2, 0};
inline constexpr Band kMatteBand{{1, 3, 8}, 3, 0};

// Logits saturate here when they stand for a label.
inline constexpr float kSure = 4 * kLogitScale;

inline constexpr int kEdgeFeatures = 16;
inline constexpr int kStripRows = 16;

struct BandPixels {
  std::vector<int32_t> positions;  // Offsets into the plane.
  Tensor features;
};

struct EdgeLevel {
  const Planes<uint8_t>& colours;
  const Logits& logits;
  const Logits* detail;  // What the image network saw within each superpixel; may be null.
};

PGM_PER_LEVEL(
    // The band's pixels in the kStripRows rows from `top`.
    BandPixels describe_band(const EdgeLevel& level, const Band& band, int top);

    // Bilinear, to twice the size or one less.
    Logits double_logits(const Logits& coarse, int width, int height, int threads);

    Logits to_logits(const Plane<float>& sixteenths);)

// Adds the network's correction to the logits in the band.
void refine_edge(const Planes<uint8_t>& colours, Logits& logits, const Logits* detail, const Band& band,
                 const Network& network, int threads);

}  // namespace pgm
