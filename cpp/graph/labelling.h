// One partition under one prompt: the evidence at its nodes, and the state of its refinement rounds.
#pragma once

#include "graph/potentials.h"
#include "graph/prompt.h"
#include "graph/scene.h"

namespace pgm {

struct Labelling {
  Labelling(const Scene& scene, const Partition& partition, const Prompt& prompt, Box image,
            std::unique_ptr<Potentials> potentials);

  int size() const { return partition.regions.size(); }
  bool outside(int node) const { return node >= partition.superpixels.inside; }

  // Known background: around the box, or along the rim if the box is the whole image.
  bool in_ring(int node) const {
    return partition.superpixels.inside < size() ? outside(node) : partition.regions.places[node].on_rim;
  }

  // The nodes of a label, but for the remote ones.
  std::vector<int> members(int label) const;

  // Refits both mixtures to their members, unless the prompt froze them.
  void fit_mixtures(const Settings& settings);

  // Gives each node the mean marginal of a coarser labelling of the same scene.
  void inherit(const Labelling& coarser);

  const Scene& scene;
  const Partition& partition;
  const Prompt& prompt;
  std::unique_ptr<Potentials> potentials;

  // For each node.
  std::array<std::vector<uint8_t>, 2> marked;  // By label: the node holds a marked pixel.
  std::vector<int8_t> clamp;                   // +1 foreground, -1 background, 0 free.
  std::vector<float> prior;                    // Empty without one.
  std::vector<float> coarse;                   // The coarser scale's marginals; empty with one scale.
  std::vector<uint8_t> remote;                 // Left out of the mixtures; only the colour potentials set it.
  std::vector<uint8_t> labels;
  std::vector<float> unary;
  std::vector<float> probability;

  const Labelling* overview = nullptr;  // Of the whole image, if that is how the frame was found.
  std::array<bool, 2> any_marked{};     // By label.
  Mixtures mixtures;
  std::array<std::vector<float>, 2> same_by_label;  // With two scales, for each CSR entry.
};

}  // namespace pgm
