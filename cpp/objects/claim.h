// One object of several in a photo: what was cut from its box alone, and the superpixels under it.
#pragma once

#include "graph/scene.h"

namespace pgm {

// A cut from one box. The planes span the window.
struct Claim {
  Box box;
  Box window;
  Planes<uint8_t> colours;
  Logits logits;
  float score;

  int8_t logit_at(int x, int y) const { return logits[y - window.y0][x - window.x0]; }
};

// A node of another object's graph.
struct RivalNode {
  int32_t object = -1;  // Negative for none.
  int32_t node = 0;
  float label = -1;  // That object's label of the pixel, from -1 to 1.
};

inline constexpr int kRivalsPerNode = 3;

// A claim whose box overlaps another's. Its superpixels fill its window.
struct Contender {
  const Claim* claim = nullptr;
  std::vector<int> rivals;  // The contenders whose boxes overlap this one's, in order.
  Frame frame{};
  Pyramid pyramid;
  Partition partition;

  // For each node.
  std::vector<float> label;  // The mean of the claim's label, from -1 to 1.
  // The rivals' nodes at its centre, for the rivals whose boxes hold that. The strongest claim comes first.
  std::vector<std::array<RivalNode, kRivalsPerNode>> rival_nodes;

  int size() const { return partition.regions.size(); }
};

// A logit as a label from -1 to 1.
float label_of(int8_t logit);

// One for each claim, in order. A claim without rivals gets no superpixels.
std::vector<Contender> find_contenders(std::span<const Claim> claims, int threads);

}  // namespace pgm
