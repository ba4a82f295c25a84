// The columns of the unary network's input.
#pragma once

#include "graph/labelling.h"

namespace pgm {

inline constexpr int kImageChannels = 16;  // The image network's logit, then its embedding.

// The scene fills the columns up to kPrior once; the rest follow the prompt and are zero without one.
enum NodeFeature {
  kImageLogit,
  kColourVote = kImageChannels,
  kColourTrust,
  kTexture,
  kSize,
  kFromCentre,
  kOutside,
  kWholeImage,
  kColourRatio,
  kForegroundDivergence,
  kPrior,
  kPriorLogit,
  kHasPrior,
  kMarked,                   // By label.
  kNear = kMarked + 2,       // By label.
  kWithinReach = kNear + 2,  // By label.
  kStrokesOnly = kWithinReach + 2,
  kPathRatio,
  kDistanceRatio,
  kEmbeddingRatio,
  kStrokeColourRatio,
  kForegroundPath,
  kNodeFeatures
};

// x / (|x| + scale): from -1 to 1.
inline float squashed(float x, float scale) { return x / (std::abs(x) + scale); }

// A row for each node, with the columns that follow from the scene alone.
Tensor scene_features(const Scene& scene, const Partition& partition);

void set_colour_features(const Regions& regions, const Mixtures& mixtures, Tensor& features);

// What the first partition's features leave out of the image network's logit: `Scene::detail`.
Logits detail_within_superpixels(const Scene& scene);

// Beside a box or a prior, strokes are corrections and reach a bounded way. Without either they define the
// object, and every node is also compared with them.
void add_stroke_features(const Labelling& labelling, Tensor& features);

}  // namespace pgm
