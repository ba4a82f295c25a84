// What `pgmcore.Config` holds, which documents each field, and the trained networks.
#pragma once

#include "kernels/marginals.h"
#include "network/network.h"

namespace pgm {

struct Settings {
  bool learned;
  int superpixels, votes, rounds;
  std::array<int, 2> components;  // Background, foreground.
  SolverOptions solver;
  bool refine_edges, multiscale;
  uint32_t seed;
  // For the colour potentials only.
  int neighbours, ring;
  bool repulsion, adjacent_bandwidth, auto_tune, background_start;
};

struct Model {
  Network image, pairwise, unary, coarse_edge, fine_edge, first_matte, second_matte, score;
};

// Cells along each side of the largest grid that the networks were trained on.
inline constexpr int kLearnedGrid = 192;
// The colour potentials work at full size up to this many pixels in the box.
inline constexpr int kColourGridCells = 250'000;

}  // namespace pgm
