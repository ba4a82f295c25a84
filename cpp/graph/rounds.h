// The graph stages for many scenes or labellings in step, so that a device gets them in one launch.
#pragma once

#include "graph/labelling.h"

namespace pgm {

struct Engine {
  Settings settings;
  const Model& model;
  Device device;
  int threads;
};

// Adds the edge divergences, and the learned features if they are in use.
void complete_scenes(std::span<Scene* const> scenes, const Engine& engine);

// Potentials, solver, labels; again, until the labels settle or the rounds run out (section III-D).
void run_rounds(std::vector<Labelling*> labellings, const Engine& engine);

}  // namespace pgm
