#include "network/layers.h"

#include <cmath>
#include <cstring>
#include <span>

namespace pgm {
namespace {

template <class T>
Plane<T> to_panels(const T* rows, int depth, int outputs) {
  Plane<T> panels(depth * kPanel, (outputs + kPanel - 1) / kPanel, T{});
  for (int output = 0; output < outputs; ++output) {
    for (int k = 0; k < depth; ++k)
      panels[output / kPanel][k * kPanel + output % kPanel] = rows[output * depth + k];
  }
  return panels;
}

}  // namespace

void pack_dense(Filter& filter, const float* weights) {
  filter.weights = to_panels(weights, filter.depth(), filter.outputs);
}

void pack_dense_quantised(Filter& filter, const float* weights) {
  const int depth = filter.depth();
  Plane<int32_t> rows(depth / 2, filter.outputs);
  std::vector<int16_t> quantised(depth);
  int largest_total = 1;
  for (int output = 0; output < filter.outputs; ++output) {
    const std::span row(weights + output * depth, depth);
    float largest = 1e-12f;
    for (const float weight : row) largest = std::max(largest, std::abs(weight));
    const float scale = filter.scales.emplace_back(largest / 127);
    int total = 0;
    for (int k = 0; k < depth; ++k) {
      quantised[k] = nearest_int16(row[k] / scale);
      total += std::abs(quantised[k]);
    }
    largest_total = std::max(largest_total, total);
    std::memcpy(rows[output], quantised.data(), depth * sizeof(int16_t));
  }
  filter.largest_input = std::min(INT16_MAX, INT32_MAX / largest_total);
  filter.pairs = to_panels(rows.data(), depth / 2, filter.outputs);
}

void pack_depthwise(Filter& filter, const float* weights) {
  const int taps = filter.size * filter.size;
  filter.weights = Plane<float>(filter.outputs, taps);
  for (int c = 0; c < filter.outputs; ++c) {
    for (int tap = 0; tap < taps; ++tap) filter.weights[tap][c] = weights[c * taps + tap];
  }
}

}  // namespace pgm
