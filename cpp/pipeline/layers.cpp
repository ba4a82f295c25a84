#include "pipeline/layers.h"

namespace pgm {

void pack_dense(Filter& filter, const float* weights) {
  const int depth = filter.depth();
  filter.weights = Plane<float>(depth, filter.outputs);
  for (int first = 0, width; first < filter.outputs; first += width) {
    width = filter.panel_width(first);
    float* panel = filter.weights[first];
    for (int j = 0; j < width; ++j) {
      for (int k = 0; k < depth; ++k) panel[k * width + j] = weights[(first + j) * depth + k];
    }
  }
}

void pack_depthwise(Filter& filter, const float* weights) {
  const int taps = filter.size * filter.size;
  filter.weights = Plane<float>(filter.outputs, taps);
  for (int c = 0; c < filter.outputs; ++c) {
    for (int tap = 0; tap < taps; ++tap) filter.weights[tap][c] = weights[c * taps + tap];
  }
}

}  // namespace pgm
