// A model's potentials: small networks over the superpixel graph, fed by the model's predictor.
#pragma once

#include "graph/node_features.h"
#include "network/network.h"

namespace pgm {

// The columns of the pairwise network's input, which has a row for each edge of the graph.
enum EdgeFeature {
  kDivergence,
  kLightnessStep,
  kChromaStep,
  kGradient,
  kLength,
  kLogitStep,
  kEmbeddingStep,
  kDoubt,
  kEdgeFeatures
};

struct GraphNetworks {
  Network pairwise;
  Network unary;
  Network score;
};

// All that follows from a partition and the predictor's output. It holds for as long as both do.
struct LearnedGraph {
  NodeFeatures nodes;  // The columns that follow the prompt are zero.
  Mixtures mixtures;   // Fitted to the predictor's own labels.
  // For each CSR entry.
  std::vector<float> same;      // The solver's weight.
  std::vector<float> mixing;    // The weight with which the unary network hears the neighbour.
  std::vector<float> distance;  // What the step costs a path from a stroke.
};

// For each CSR entry, the square of channel 1 of its edge's row, scaled so that a node's entries sum to under
// one.
std::vector<float> mixing_weights(const Regions& regions, const Tensor& roots);

// `predicted` is the predictor's output, which spans the frame's window.
LearnedGraph learn_graph(const Frame& frame, const Partition& partition, const Tensor& predicted,
                         const Settings& settings, const GraphNetworks& networks);

class LearnedPotentials final : public Potentials {
 public:
  LearnedPotentials(const LearnedGraph& graph, const Settings& settings, const GraphNetworks& networks)
      : graph_(graph), settings_(settings), networks_(networks) {}

  PairwiseTerms update(Labelling& labelling, int round) override;
  float score(const Labelling& labelling, float soft_iou) const override;
  std::vector<float> summary(const Labelling& labelling) const override;
  void record(const Labelling& labelling, float soft_iou, Taps& taps) const override;

 private:
  const LearnedGraph& graph_;
  const Settings& settings_;
  const GraphNetworks& networks_;
  NodeFeatures nodes_;  // With the prompt's columns filled in.
};

}  // namespace pgm
