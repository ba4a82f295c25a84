// The multi-label model in which overlapping objects compete for each superpixel.
//
// A node's label is the background or any object whose box holds it. Neighbours prefer the same label (a
// Potts model), and mean-field steps solve it. Each object's label has its field on that object's own
// superpixels, so small and large objects are each seen at their own scale. With q the marginals, one step is
//   field[k][i] = unary[k][i] + sum over neighbours j of weight[i][j] * (q[j](k) - q[j](background))
//   q[i](k)     = exp(field[k][i]) / (1 + sum over the objects m at node i of exp(field[m] there))
#pragma once

#include "core/taps.h"
#include "network/network.h"
#include "objects/claim.h"

namespace pgm {

inline constexpr int kContestSteps = 4;

struct ContestNetworks {
  Network pairwise;
  Network unary;
};

// For each contender and each of its nodes, the field of its own label: the log-odds against background.
// `taps` is empty, or has an entry for each contender.
std::vector<std::vector<float>> solve_contest(std::span<const Contender> contenders,
                                              const ContestNetworks& networks, int threads,
                                              std::span<Taps> taps);

}  // namespace pgm
