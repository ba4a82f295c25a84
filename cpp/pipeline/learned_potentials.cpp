#include "pipeline/learned_potentials.h"

#include <stdexcept>

#include "pipeline/node_features.h"
#include "pipeline/stopwatch.h"

namespace pgm {
namespace {

constexpr float kLogitFeatureScale = 0.25f;

enum ContactFeature {
  kDivergence,
  kLightnessStep,
  kChromaStep,
  kGradient,
  kLength,
  kLogitStep,
  kEmbeddingStep,
  kDoubt,
  kContactFeatures
};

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

bool first_label(const float* features) { return features[kImageLogit] > 0 && !features[kOutside]; }

void set_colour_features(const Regions& regions, const Mixtures& mixtures, Tensor& features) {
  const auto back = mixture_divergence(regions, mixtures[0]),
             front = mixture_divergence(regions, mixtures[1]);
  for (int i = 0; i < regions.size(); ++i) {
    features[i][kColourRatio] = squashed(back[i] - front[i], 4);
    features[i][kForegroundDivergence] = squashed(front[i], 8);
  }
}

void set_pairwise(Partition& partition, const Network& network) {
  const Regions& regions = partition.regions;
  Tensor features = contact_features(partition);
  std::vector<float> distance(regions.contacts.size());
  for (size_t k = 0; k < distance.size(); ++k) {
    const Region &a = regions.places[regions.contacts[k].first],
                 &b = regions.places[regions.contacts[k].second];
    const float* row = features[k];
    const float apart = std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
    float step = 0;
    for (const int feature : {kLightnessStep, kChromaStep, kEmbeddingStep})
      step += row[feature] * row[feature];
    // Squared again, so that texture costs a path little and one real edge stops it.
    distance[k] = 0.045f * apart + 6 * step * step;
  }
  // Two squares: the solver's weight, and the weight with which the unary network mixes neighbours.
  const Tensor roots = network.run(std::move(features));
  for (auto* weights : {&partition.same, &partition.mixing, &partition.distance})
    weights->resize(regions.neighbour.size());
  for (size_t entry = 0; entry < regions.neighbour.size(); ++entry) {
    const int contact = regions.contact_of[entry];
    partition.same[entry] = roots[contact][0] * roots[contact][0];
    partition.mixing[entry] = roots[contact][1] * roots[contact][1];
    partition.distance[entry] = distance[contact];
  }
  for (int i = 0; i < regions.size(); ++i) {
    const std::span row(partition.mixing.begin() + regions.row_start[i],
                        partition.mixing.begin() + regions.row_start[i + 1]);
    float total = 0.1f;
    for (const float weight : row) total += weight;
    for (float& weight : row) weight *= 1 / total;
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

}  // namespace

Tensor contact_features(const Partition& partition) {
  const Regions& regions = partition.regions;
  Tensor features(static_cast<int>(regions.contacts.size()), 1, kContactFeatures);
  for (size_t entry = 0; entry < regions.contact_of.size(); ++entry)
    features[regions.contact_of[entry]][kDivergence] = partition.divergence[entry];
  for (int k = 0; k < features.rows(); ++k) {
    const Contact& contact = regions.contacts[k];
    const float *a = regions.gaussians[contact.first].mean, *b = regions.gaussians[contact.second].mean;
    const float *first = partition.node_features[contact.first],
                *second = partition.node_features[contact.second];
    float squares[4] = {};
    for (int c = 0; c < kImageChannels; ++c)
      squares[c % 4] += (first[c] - second[c]) * (first[c] - second[c]);
    float* row = features[k];
    row[kDivergence] = squashed(row[kDivergence], 4);
    row[kLightnessStep] = squashed(std::abs(a[0] - b[0]), 15);
    row[kChromaStep] = squashed(std::sqrt((a[1] - b[1]) * (a[1] - b[1]) + (a[2] - b[2]) * (a[2] - b[2])), 8);
    row[kGradient] = contact.gradient / 32;
    row[kLength] = squashed(contact.length, 6);
    row[kLogitStep] = squashed(std::abs(first[kImageLogit] - second[kImageLogit]), 0.5f);
    row[kEmbeddingStep] = squashed(squares[0] + squares[1] + squares[2] + squares[3], 2);
    row[kDoubt] = 1 - squashed(std::abs(first[kImageLogit] + second[kImageLogit]), 1);
  }
  return features;
}

void add_learned_features(Scene& scene, const Settings& settings, const Model& model) {
  Stopwatch stopwatch(Stage::unary);
  for (Partition& partition : scene.partitions) {
    stopwatch.next(Stage::unary);
    Tensor& features = partition.node_features = scene_features(scene, partition);
    stopwatch.next(Stage::mixtures);
    for (const int label : {0, 1}) {
      const auto members =
          nodes_where(features.rows(), [&](int i) { return first_label(features[i]) == label; });
      fit_mixture(partition.regions, members, settings.components[label], partition.mixtures[label]);
    }
    set_colour_features(partition.regions, partition.mixtures, features);
    stopwatch.next(Stage::pairwise);
    set_pairwise(partition, model.pairwise);
  }
  stopwatch.next(Stage::edge);
  if (scene.pyramid) scene.detail = detail_within_superpixels(scene);
}

void learned_potentials(Labelling& labelling, const Settings& settings, const Model& model, int round) {
  const Partition& partition = labelling.partition;
  Tensor& features = labelling.node_features;
  Stopwatch stopwatch(Stage::unary);
  const bool given_colours = !labelling.prompt.mixtures[0].empty() || !labelling.prompt.mixtures[1].empty();
  if (round == 0) {
    features = partition.node_features.copy();
    add_stroke_features(labelling, features);
    for (size_t i = 0; i < labelling.prior.size(); ++i) {
      features[i][kPrior] = 2 * labelling.prior[i] - 1;
      features[i][kPriorLogit] = squashed(log_odds(labelling.prior[i]), 1);
      features[i][kHasPrior] = 1;
    }
    for (int i = 0; i < labelling.size(); ++i) labelling.labels[i] = first_label(features[i]);
  }
  if (round > 0 || given_colours) {
    stopwatch.next(Stage::mixtures);
    labelling.fit_mixtures(settings);
    set_colour_features(partition.regions, labelling.mixtures, features);
  } else {
    labelling.mixtures = partition.mixtures;
  }
  stopwatch.next(Stage::unary);
  const Tensor logits =
      model.unary.run(features.copy(), {}, partition.regions.graph(), partition.mixing.data());
  if (logits.rows() != labelling.size())
    throw std::invalid_argument("the unary network must keep every node");
  for (int i = 0; i < labelling.size(); ++i) labelling.unary[i] = 1 / (1 + std::exp(-logits[i][0]));
}

}  // namespace pgm
