// Colour mixtures (Eq. 6-7), fitted on the superpixels' moments and never on pixels.
#pragma once

#include "graph/regions.h"

namespace pgm {

inline constexpr int kMaxComponents = 16;

struct Mixture {
  std::vector<float> weights;  // Positive.
  std::vector<Gaussian> components;

  bool empty() const { return weights.empty(); }
};

// Indexed by label: background, then foreground.
using Mixtures = std::array<Mixture, 2>;

// Fits at most `components` Gaussians to the members, by hard assignments under Eq. 6. A `mixture` that is
// not empty is the start; otherwise the widest cluster is split until there are enough. With no members,
// nothing changes.
void fit_mixture(const Regions& regions, std::span<const int> members, int components, Mixture& mixture);

// Eq. 6 for every region. An empty mixture is equally far from all.
std::vector<float> mixture_divergence(const Regions& regions, const Mixture& mixture);

// The nodes below `count` that pass the test, in order.
template <class Test>
std::vector<int> nodes_where(int count, const Test& test) {
  std::vector<int> nodes(count);
  int found = 0;
  for (int i = 0; i < count; ++i) {
    nodes[found] = i;
    found += test(i) ? 1 : 0;
  }
  nodes.resize(found);
  return nodes;
}

}  // namespace pgm
