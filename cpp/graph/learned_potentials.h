// The default potentials: small networks over the superpixel graph.
#pragma once

#include "graph/labelling.h"

namespace pgm {

// Fills in the learned parts of a scene whose divergences are known.
void add_learned_features(Scene& scene, const Settings& settings, const Model& model);

// The pairwise network's input, a row for each contact.
Tensor contact_features(const Partition& partition);

// Sets the unary probabilities for this round. The pairwise ones are the partition's.
void learned_potentials(Labelling& labelling, const Settings& settings, const Model& model, int round);

}  // namespace pgm
