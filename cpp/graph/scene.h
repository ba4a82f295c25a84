// All that follows from the image and a frame. It never changes once built, so calls can share it.
#pragma once

#include "graph/mixture.h"
#include "graph/settings.h"
#include "image/frame.h"
#include "image/pixels.h"

namespace pgm {

// One division of the grid into superpixels, and its graph.
struct Partition {
  Superpixels superpixels;
  Regions regions;
  std::vector<uint8_t> transparent;  // For each node; empty for an opaque image.
  std::vector<float> divergence;     // For each CSR entry: Eq. 10.
  std::vector<uint8_t> kept;         // For each CSR entry: either end has the other among its most similar.
};

struct Scene {
  Frame frame;
  std::shared_ptr<const Pyramid> pyramid;  // Null if the scene serves only to find a box.
  std::vector<Partition> partitions;       // One for each vote, then the coarse one if there are two scales.
  bool flat;                               // The box and its surroundings are all one colour.
};

// The frame's window on its grid. It is needed only while the scene is built.
struct Grid {
  Grid(const Pyramid& pyramid, const Frame& frame);

  bool is_flat() const;

  std::shared_ptr<const Planes<float>> rgb;
  Planes<float> lab;
  Plane<uint8_t> gradient;
  Plane<float> opacity;  // Empty for an opaque image.
};

// The frame's window, halved until it has under twice the grid's cells.
Pyramid pyramid_for(const ImageView& image, const Frame& frame, int threads);

// About `count` superpixels in the frame's box, and their graph without its divergences.
Partition make_partition(const Grid& grid, const Frame& frame, int count, uint32_t seed,
                         const Settings& settings);

// Fills in the divergences of many scenes at once, so that a GPU gets them in one launch.
void add_divergences(std::span<Scene* const> scenes, const Settings& settings, Device device, int threads);

// The watershed's relief for a whole image at full size.
Plane<uint8_t> gradient_of(const ImageView& image);

// A value for each node, spread over the grid.
Plane<float> paint(const Superpixels& superpixels, std::span<const float> values);

// Each node's mean of a plane of the grid's size.
std::vector<float> node_means(const Partition& partition, const Plane<float>& grid);

// Stretches a grid of logits times kLogitScale over the smallest pyramid level.
Logits to_smallest_level(const Plane<float>& grid, const Pyramid& pyramid);

}  // namespace pgm
