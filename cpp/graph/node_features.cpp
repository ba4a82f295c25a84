#include "graph/node_features.h"

#include <stdexcept>

namespace pgm {
namespace {

constexpr float kLogitFeatureScale = 0.25f;

void sample_bilinear(const Tensor& map, float x, float y, float* __restrict values) {
  x = std::clamp(x - 0.5f, 0.f, map.width() - 1.f), y = std::clamp(y - 0.5f, 0.f, map.height() - 1.f);
  const int left = int(x), top = int(y), right = std::min(left + 1, map.width() - 1),
            bottom = std::min(top + 1, map.height() - 1);
  const float *a = map.at(top, left), *b = map.at(top, right), *c = map.at(bottom, left),
              *d = map.at(bottom, right);
  x -= left, y -= top;
  for (int k = 0; k < kImageChannels; ++k) {
    const float upper = a[k] + x * (b[k] - a[k]), lower = c[k] + x * (d[k] - c[k]);
    values[k] = upper + y * (lower - upper);
  }
}

// What the image network says, on average, of the regions of each region's colour; and how well that agrees
// with it over the whole frame. A histogram in Lab, read and written trilinearly.
void add_colour_votes(const Regions& regions, Tensor& features) {
  constexpr int kBins = 16;
  constexpr float kBinsPerUnit[] = {0.125f, 0.16f, 0.16f}, kBinOfZero[] = {0, 7.5f, 7.5f};
  struct Bin {
    float votes, cells;
  };
  Plane<Bin> histogram(kBins * kBins * kBins, 1, {});
  const auto for_corners = [&](int node, const auto& visit) {
    int first = 0;
    float share[3];
    for (int c = 0; c < 3; ++c) {
      const float at =
          std::clamp(regions.gaussians[node].mean[c] * kBinsPerUnit[c] + kBinOfZero[c], 0.f, kBins - 1.001f);
      first = first * kBins + int(at), share[c] = at - int(at);
    }
    for (int corner = 0; corner < 8; ++corner) {
      const auto weight = [&](int c) { return corner >> c & 1 ? share[c] : 1 - share[c]; };
      visit(histogram[0][first + (corner & 1) * kBins * kBins + (corner >> 1 & 1) * kBins + (corner >> 2)],
            weight(0) * weight(1) * weight(2));
    }
  };
  const auto vote = [&](int node) {
    return features[node][kOutside] ? -1 : squashed(features[node][kImageLogit], 0.4f);
  };
  for (int i = 0; i < regions.size(); ++i) {
    const float cells = regions.places[i].cells, votes = cells * vote(i);
    for_corners(i, [&](Bin& bin, float weight) { bin.votes += weight * votes, bin.cells += weight * cells; });
  }
  float agreement = 0, area = 0;
  for (int i = 0; i < regions.size(); ++i) {
    float votes = 0, cells = 20;
    for_corners(
        i, [&](const Bin& bin, float weight) { votes += weight * bin.votes, cells += weight * bin.cells; });
    features[i][kColourVote] = votes / cells;
    agreement += regions.places[i].cells * votes / cells * (vote(i) > 0 ? 1 : -1),
        area += regions.places[i].cells;
  }
  for (int i = 0; i < regions.size(); ++i) features[i][kColourTrust] = 4 * (agreement / area - 0.5f);
}

}  // namespace

Tensor scene_features(const Scene& scene, const Partition& partition) {
  const Regions& regions = partition.regions;
  const Frame& frame = scene.frame;
  const Tensor& map = scene.image_features;
  if (map.channels() != kImageChannels) throw std::invalid_argument("the image network must have 16 outputs");
  const float shrink = float(map.width()) / frame.width,
              nodes_per_cell = float(regions.size()) / (frame.width * frame.height);
  Tensor features(regions.size(), 1, kNodeFeatures);
  std::fill_n(features.data(), features.size(), 0.f);
  for (int i = 0; i < regions.size(); ++i) {
    const Region& place = regions.places[i];
    const auto& covariance = regions.gaussians[i].covariance;
    float* row = features[i];
    sample_bilinear(map, place.x * shrink, place.y * shrink, row);
    row[kImageLogit] *= kLogitFeatureScale;
    row[kTexture] = squashed(covariance[0][0] + covariance[1][1] + covariance[2][2] - 3, 30);
    row[kSize] = squashed(place.cells * nodes_per_cell, 1);
    row[kFromCentre] =
        std::min(std::max(std::abs(frame.box_u(place.x)), std::abs(frame.box_v(place.y))), 1.5f);
    row[kOutside] = i >= partition.superpixels.inside;
    row[kWholeImage] = frame.box == frame.window;
  }
  add_colour_votes(regions, features);
  return features;
}

void set_colour_features(const Regions& regions, const Mixtures& mixtures, Tensor& features) {
  const auto back = mixture_divergence(regions, mixtures[0]),
             front = mixture_divergence(regions, mixtures[1]);
  for (int i = 0; i < regions.size(); ++i) {
    features[i][kColourRatio] = squashed(back[i] - front[i], 4);
    features[i][kForegroundDivergence] = squashed(front[i], 8);
  }
}

Logits detail_within_superpixels(const Scene& scene) {
  const Partition& partition = scene.partitions.front();
  const Tensor& map = scene.image_features;
  Plane<float> logits(map.width(), map.height());
  for (int i = 0; i < map.rows(); ++i) logits.data()[i] = kLogitScale * map[i][0];
  Plane<float> grid =
      PGM_DISPATCH(resample)(logits, map.width(), map.height(), scene.frame.width, scene.frame.height);
  const int32_t* label = partition.superpixels.labels.data();
  for (size_t i = 0; i < grid.size(); ++i)
    grid.data()[i] -= kLogitScale / kLogitFeatureScale * partition.node_features[label[i]][kImageLogit];
  return to_smallest_level(grid, *scene.pyramid);
}

}  // namespace pgm
