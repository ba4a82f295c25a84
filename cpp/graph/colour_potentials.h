// The paper's potentials: colour mixtures and KL divergences (sections III-A, III-B and III-D).
#pragma once

#include "graph/labelling.h"
#include "kernels/pairwise.h"

namespace pgm {

// Sets the unary probabilities for this round, and returns the problem that gives its pairwise ones.
WeightProblem colour_potentials(Labelling& labelling, const Settings& settings, int round);

}  // namespace pgm
