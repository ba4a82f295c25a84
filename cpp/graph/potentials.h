// Where one labelling's probabilities come from: networks (learned_potentials.h), or the paper's colour
// models (colour_potentials.h).
#pragma once

#include <optional>
#include <vector>

#include "core/taps.h"
#include "kernels/pairwise.h"

namespace pgm {

struct Labelling;

// For each CSR entry. The arrays belong to the potentials.
struct PairwiseTerms {
  const float* same;
  const float* differ = nullptr;  // Null for no repulsion.
  // If set, solving this fills the arrays. The caller does so, for many labellings in one launch.
  std::optional<WeightProblem> pending{};
};

class Potentials {
 public:
  virtual ~Potentials() = default;

  // Sets the labelling's `unary` for this round, and its `probability` to where the solver starts.
  virtual PairwiseTerms update(Labelling& labelling, int round) = 0;

  // The IoU that the finished labelling can be expected to have. `soft_iou` is what its marginals claim.
  virtual float score(const Labelling& labelling, float soft_iou) const = 0;

  // What the predictor made of the chosen nodes, for the score of this labelling or of a closer look.
  virtual std::vector<float> summary(const Labelling&) const { return {}; }

  virtual void record(const Labelling& labelling, float soft_iou, Taps& taps) const = 0;
};

}  // namespace pgm
