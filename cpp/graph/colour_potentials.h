// The paper's potentials: colour mixtures and KL divergences (sections III-A, III-B and III-D).
#pragma once

#include "graph/labelling.h"

namespace pgm {

class ColourPotentials final : public Potentials {
 public:
  // The settings must have their `colour` part.
  explicit ColourPotentials(const Settings& settings) : settings_(settings) {}

  PairwiseTerms update(Labelling& labelling, int round) override;
  float score(const Labelling&, float soft_iou) const override { return soft_iou; }
  void record(const Labelling&, float, Taps& taps) const override { taps.record("same", same_); }

 private:
  const Settings& settings_;
  // For each CSR entry.
  std::vector<float> same_;
  std::vector<float> differ_;
};

}  // namespace pgm
