// The unary network's input: a row for each node, with the predictor's channels and then the columns below.
#pragma once

#include "graph/labelling.h"

namespace pgm {

// The image and the predictor fill the columns before kPrior. The rest follow the prompt, and are zero
// without one.
enum NodeFeature {
  kColourVote,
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

class NodeFeatures {
 public:
  NodeFeatures() = default;
  NodeFeatures(int nodes, int channels) : table_(nodes, 1, channels + kNodeFeatures, 0.f) {}

  NodeFeatures copy() const { return NodeFeatures(table_.copy()); }
  const Tensor& table() const { return table_; }

  // The predictor's channels: its logit, scaled down, and then its embedding.
  int channels() const { return table_.channels() - kNodeFeatures; }
  float* predicted(int node) { return table_[node]; }
  const float* predicted(int node) const { return table_[node]; }
  float logit(int node) const { return table_[node][0]; }

  // Indexed by NodeFeature.
  float* operator[](int node) { return table_[node] + channels(); }
  const float* operator[](int node) const { return table_[node] + channels(); }

 private:
  explicit NodeFeatures(Tensor table) : table_(std::move(table)) {}

  Tensor table_;
};

// x / (|x| + scale): from -1 to 1.
inline float squashed(float x, float scale) { return x / (std::abs(x) + scale); }

// The predictor's channels, and the columns before kColourRatio.
NodeFeatures image_features(const Frame& frame, const Partition& partition, const Tensor& predicted);

void set_colour_features(const Regions& regions, const Mixtures& mixtures, NodeFeatures& features);

// `prior` has a value for each node, or none.
void add_prior_features(std::span<const float> prior, NodeFeatures& features);

// Beside a box or a prior, strokes are corrections and reach a bounded way. Without either they define the
// object, and every node is also compared with them. `distance` is each CSR entry's cost to a path.
void add_stroke_features(const Labelling& labelling, std::span<const float> distance, NodeFeatures& features);

// The predictor's logit less that of each pixel's superpixel, at the smallest pyramid level.
Logits detail_within_superpixels(const Scene& scene, const Partition& partition, const Tensor& predicted,
                                 const NodeFeatures& features);

}  // namespace pgm
