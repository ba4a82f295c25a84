// Everything that follows from the image and a box. Once built it never changes, so calls can share it.
#pragma once

#include "graph/mixture.h"
#include "graph/settings.h"
#include "image/frame.h"
#include "image/logits.h"
#include "image/pixels.h"

namespace pgm {

struct Partition {
  Superpixels superpixels;
  Regions regions;
  std::vector<uint8_t> transparent;  // For each node; empty for an opaque image.
  // For each CSR entry: Eq. 10, and whether the edge joins one of its ends' most similar neighbours.
  std::vector<float> divergence;
  std::vector<uint8_t> kept;

  // With learned potentials only.
  Tensor node_features;
  Mixtures mixtures;
  std::vector<float> same, mixing, distance;  // For each CSR entry.
};

struct Scene {
  Frame frame;
  std::shared_ptr<const Pyramid> pyramid;  // Null if the scene serves only to find a box.
  std::vector<Partition> partitions;       // One for each vote, then the coarse one if there are two scales.
  bool flat;                               // The box and its surroundings are all one colour.

  // With learned potentials only.
  Tensor image_features;
  Logits detail;  // At the smallest pyramid level: the image network's logit less that of the superpixel.

  bool learned() const { return image_features.size() > 0; }
};

Frame frame_for(Box box, Box image, const Settings& settings);

// The frame's window, halved until it has under twice the grid's cells.
Pyramid pyramid_for(const ImageView& image, const Frame& frame, int threads);

// The watershed's relief for a whole image at full size.
Plane<uint8_t> gradient_of(const ImageView& image);

// Up to the graphs; the divergences and the learned features come after.
Scene build_scene(const ImageView& image, const Frame& frame, const Settings& settings, const Model& model,
                  int threads);

// A value for each node, spread over the grid.
Plane<float> paint(const Superpixels& superpixels, std::span<const float> values);

// A grid of sixteenths of a logit, stretched over the smallest pyramid level.
Logits to_smallest_level(const Plane<float>& grid, const Pyramid& pyramid);

}  // namespace pgm
