#include "image/prior.h"

#include <cmath>
#include <numeric>
#include <vector>

namespace pgm {
namespace {

// Where the cells lie among the prior's values, along the rows or the columns.
struct Axis {
  int cells;
  int window_start;
  int window_size;
  int image_size;
  int prior_size;

  double prior_position(double cell) const {
    return (window_start + cell * window_size / cells) * prior_size / image_size;
  }
};

Axis columns_of(const Prior& prior, Box image, const Frame& frame) {
  return {frame.width, frame.window.x0, frame.window.width(), image.width(), prior.width};
}

Axis rows_of(const Prior& prior, Box image, const Frame& frame) {
  return {frame.height, frame.window.y0, frame.window.height(), image.height(), prior.height};
}

// The two values on either side of a cell's centre.
struct Interpolation {
  int low;
  int high;
  float high_weight;
};

std::vector<Interpolation> interpolations(const Axis& axis) {
  std::vector<Interpolation> result(axis.cells);
  for (int cell = 0; cell < axis.cells; ++cell) {
    const double at = std::clamp(axis.prior_position(cell + 0.5) - 0.5, 0.0, axis.prior_size - 1.0);
    const int low = static_cast<int>(at);
    result[cell] = {low, std::min(low + 1, axis.prior_size - 1), static_cast<float>(at - low)};
  }
  return result;
}

// The weights of the consecutive values that make up one cell. They sum to one.
struct Footprint {
  int first;
  std::vector<float> weights;

  int end() const { return first + static_cast<int>(weights.size()); }
};

std::vector<Footprint> footprints(const Axis& axis) {
  // A box one value wide interpolates linearly.
  const double half_width = std::max(1.0, axis.prior_position(1) - axis.prior_position(0)) / 2;
  std::vector<Footprint> result(axis.cells);
  for (int cell = 0; cell < axis.cells; ++cell) {
    const double centre = axis.prior_position(cell + 0.5);
    const double from = std::max(centre - half_width, 0.0);
    const double to = std::min<double>(centre + half_width, axis.prior_size);
    result[cell].first = static_cast<int>(from);
    for (int i = result[cell].first; i < to; ++i) {
      const double overlap = std::min(to, i + 1.0) - std::max<double>(from, i);
      result[cell].weights.push_back(static_cast<float>(overlap / (to - from)));
    }
  }
  return result;
}

// The share of foreground among 2 x 2 pixels in each cell.
Plane<float> sample_mask(const PlacedMask& mask, const Frame& frame) {
  constexpr int kSamples = 2;
  const auto pixel = [&](int64_t sample, int start, int size, int cells) {
    return start + static_cast<int>((2 * sample + 1) * size / (2 * kSamples * cells));
  };
  const Box seen = frame.window.relative_to(mask.window);
  std::vector<int> columns(frame.width * kSamples);
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = pixel(i, seen.x0, seen.width(), frame.width);
  const int first = std::ranges::lower_bound(columns, 0) - columns.begin();
  const int end = std::ranges::lower_bound(columns, mask.window.width()) - columns.begin();
  Plane<float> grid(frame.width, frame.height);
  std::vector<uint8_t> counts(columns.size());
  for (int y = 0; y < frame.height; ++y) {
    std::ranges::fill(counts, 0);
    for (int sample = y * kSamples; sample < (y + 1) * kSamples; ++sample) {
      const int row = pixel(sample, seen.y0, seen.height(), frame.height);
      if (row < 0 || row >= mask.window.height()) continue;
      const int8_t* logits = (*mask.logits)[row];
      for (int i = first; i < end; ++i) counts[i] += logits[columns[i]] > 0;
    }
    for (int x = 0; x < frame.width; ++x) {
      const uint8_t* cell = &counts[x * kSamples];
      grid[y][x] = std::accumulate(cell, cell + kSamples, 0) * (1.f / (kSamples * kSamples));
    }
  }
  return grid;
}

}  // namespace

Plane<float> sample_prior(const Prior& prior, Box image, const Frame& frame) {
  const auto columns = interpolations(columns_of(prior, image, frame));
  const auto rows = interpolations(rows_of(prior, image, frame));
  Plane<float> grid(frame.width, frame.height);
  for (int y = 0; y < frame.height; ++y) {
    const float* upper = prior[rows[y].low];
    const float* lower = prior[rows[y].high];
    for (int x = 0; x < frame.width; ++x) {
      const auto [low, high, high_weight] = columns[x];
      const float above = upper[low] + high_weight * (upper[high] - upper[low]);
      const float below = lower[low] + high_weight * (lower[high] - lower[low]);
      grid[y][x] = above + rows[y].high_weight * (below - above);
    }
  }
  return grid;
}

Plane<float> average_prior(const Prior& prior, Box image, const Frame& frame) {
  if (prior.mask.logits) return sample_mask(prior.mask, frame);
  const auto columns = footprints(columns_of(prior, image, frame));
  const auto rows = footprints(rows_of(prior, image, frame));
  const int left = columns.front().first;
  std::vector<float> column_means(columns.back().end() - left);
  Plane<float> grid(frame.width, frame.height);
  for (int y = 0; y < frame.height; ++y) {
    std::ranges::fill(column_means, 0.f);
    int source_y = rows[y].first;
    for (const float weight : rows[y].weights) {
      const float* values = prior[source_y++] + left;
      for (size_t i = 0; i < column_means.size(); ++i) column_means[i] += weight * values[i];
    }
    for (int x = 0; x < frame.width; ++x) {
      const float* value = &column_means[columns[x].first - left];
      float mean = 0;
      for (const float weight : columns[x].weights) mean += weight * *value++;
      grid[y][x] = mean;
    }
  }
  return grid;
}

}  // namespace pgm
