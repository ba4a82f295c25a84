#include "graph/node_features.h"

namespace pgm {
namespace {

constexpr float kLogitFeatureScale = 0.25f;

// All channels of the map at (x, y), where the first cell's centre is (0.5, 0.5).
void sample_bilinear(const Tensor& map, float x, float y, float* __restrict values) {
  x = std::clamp(x - 0.5f, 0.f, map.width() - 1.f);
  y = std::clamp(y - 0.5f, 0.f, map.height() - 1.f);
  const int left = static_cast<int>(x);
  const int top = static_cast<int>(y);
  const int right = std::min(left + 1, map.width() - 1);
  const int bottom = std::min(top + 1, map.height() - 1);
  const float* top_left = map.at(top, left);
  const float* top_right = map.at(top, right);
  const float* bottom_left = map.at(bottom, left);
  const float* bottom_right = map.at(bottom, right);
  const float across = x - left;
  const float down = y - top;
  for (int k = 0; k < map.channels(); ++k) {
    const float upper = top_left[k] + across * (top_right[k] - top_left[k]);
    const float lower = bottom_left[k] + across * (bottom_right[k] - bottom_left[k]);
    values[k] = upper + down * (lower - upper);
  }
}

// Votes for the object, from -1 to 1, in a histogram over Lab that is written and read trilinearly.
class ColourVotes {
 public:
  void add(const float* lab, float vote, float cells) {
    const float votes = cells * vote;
    for_corners(lab, [&](Bin& bin, float weight) {
      bin.votes += weight * votes;
      bin.cells += weight * cells;
    });
  }

  struct Bin {
    float votes;
    float cells;
  };

  // Twenty cells without a vote are added, so that rare colours say little.
  Bin read(const float* lab) {
    Bin total{0, 20};
    for_corners(lab, [&](const Bin& bin, float weight) {
      total.votes += weight * bin.votes;
      total.cells += weight * bin.cells;
    });
    return total;
  }

 private:
  static constexpr int kBins = 16;

  template <class Visit>
  void for_corners(const float* lab, const Visit& visit) {
    constexpr float kBinsPerUnit[] = {0.125f, 0.16f, 0.16f};
    constexpr float kBinOfZero[] = {0, 7.5f, 7.5f};
    int first = 0;
    float fraction[3];
    for (int c = 0; c < 3; ++c) {
      const float at = std::clamp(lab[c] * kBinsPerUnit[c] + kBinOfZero[c], 0.f, kBins - 1.001f);
      first = first * kBins + int(at);
      fraction[c] = at - int(at);
    }
    for (int corner = 0; corner < 8; ++corner) {
      const auto upper = [&](int c) { return corner >> c & 1; };
      const auto weight = [&](int c) { return upper(c) ? fraction[c] : 1 - fraction[c]; };
      const int bin = first + upper(0) * kBins * kBins + upper(1) * kBins + upper(2);
      visit(bins_[0][bin], weight(0) * weight(1) * weight(2));
    }
  }

  Plane<Bin> bins_{kBins * kBins * kBins, 1, Bin{}};
};

// kColourVote is what the predictor says, on average, of the regions that have a node's colour. kColourTrust
// is how well those votes agree with the predictor over the whole frame.
void add_colour_votes(const Regions& regions, NodeFeatures& features) {
  const auto vote = [&](int node) {
    return features[node][kOutside] ? -1 : squashed(features.logit(node), 0.4f);
  };
  ColourVotes histogram;
  for (int i = 0; i < regions.size(); ++i)
    histogram.add(regions.gaussians[i].mean, vote(i), regions.places[i].cells);
  float agreement = 0;
  float area = 0;
  for (int i = 0; i < regions.size(); ++i) {
    const auto [votes, cells] = histogram.read(regions.gaussians[i].mean);
    features[i][kColourVote] = votes / cells;
    agreement += regions.places[i].cells * votes / cells * (vote(i) > 0 ? 1 : -1);
    area += regions.places[i].cells;
  }
  for (int i = 0; i < regions.size(); ++i) features[i][kColourTrust] = 4 * (agreement / area - 0.5f);
}

}  // namespace

NodeFeatures image_features(const Frame& frame, const Partition& partition, const Tensor& predicted) {
  const Regions& regions = partition.regions;
  const float scale_x = float(predicted.width()) / frame.width;
  const float scale_y = float(predicted.height()) / frame.height;
  const float nodes_per_cell = float(regions.size()) / (frame.width * frame.height);
  NodeFeatures features(regions.size(), predicted.channels());
  for (int i = 0; i < regions.size(); ++i) {
    const Region& place = regions.places[i];
    const auto& covariance = regions.gaussians[i].covariance;
    sample_bilinear(predicted, place.x * scale_x, place.y * scale_y, features.predicted(i));
    features.predicted(i)[0] *= kLogitFeatureScale;
    float* row = features[i];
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

void set_colour_features(const Regions& regions, const Mixtures& mixtures, NodeFeatures& features) {
  const auto back = mixture_divergence(regions, mixtures[0]);
  const auto front = mixture_divergence(regions, mixtures[1]);
  for (int i = 0; i < regions.size(); ++i) {
    features[i][kColourRatio] = squashed(back[i] - front[i], 4);
    features[i][kForegroundDivergence] = squashed(front[i], 8);
  }
}

void add_prior_features(std::span<const float> prior, NodeFeatures& features) {
  for (int i = 0; i < std::ssize(prior); ++i) {
    features[i][kPrior] = 2 * prior[i] - 1;
    features[i][kPriorLogit] = squashed(log_odds(prior[i]), 1);
    features[i][kHasPrior] = 1;
  }
}

Logits detail_within_superpixels(const Scene& scene, const Partition& partition, const Tensor& predicted,
                                 const NodeFeatures& features) {
  Plane<float> logits(predicted.width(), predicted.height());
  for (int i = 0; i < predicted.rows(); ++i) logits.data()[i] = kLogitScale * predicted[i][0];
  Plane<float> grid =
      PGM_DISPATCH(resample)(logits, logits.width(), logits.height(), scene.frame.width, scene.frame.height);
  const int32_t* node = partition.superpixels.labels.data();
  for (size_t i = 0; i < grid.size(); ++i)
    grid.data()[i] -= kLogitScale / kLogitFeatureScale * features.logit(node[i]);
  return to_smallest_level(grid, *scene.pyramid);
}

}  // namespace pgm
