// What `pgmcore.Config` holds, which documents each field.
#pragma once

#include <array>
#include <optional>

#include "kernels/marginals.h"

namespace pgm {

// The free nodes that the first foreground mixture is fitted to.
enum class Start { third, all, none };

// What only the paper's colour potentials read.
struct ColourSettings {
  int ring;
  bool second_neighbours;
  bool repulsion;
  bool adjacent_bandwidth;
  bool auto_tune;
  Start start;

  bool operator==(const ColourSettings&) const = default;
};

struct Settings {
  int superpixels;
  int votes;
  int rounds;
  int neighbours;
  std::array<int, 2> components;  // Background, foreground.
  SolverOptions solver;
  bool refine_edges;
  bool multiscale;
  uint32_t seed;
  std::optional<ColourSettings> colour;  // Absent for the model's learned potentials.

  bool operator==(const Settings&) const = default;
};

}  // namespace pgm
