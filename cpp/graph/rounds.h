// Solves many labellings in step, so that a GPU gets each stage in one launch.
#pragma once

#include "graph/labelling.h"

namespace pgm {

// Repeats potentials, solver and labels until the labels settle or the rounds run out (section III-D).
void run_rounds(std::vector<Labelling*> labellings, const Settings& settings, Device device, int threads);

}  // namespace pgm
