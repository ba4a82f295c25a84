#include "graph/learned_potentials.h"

#include <stdexcept>

#include "core/stopwatch.h"
#include "graph/node_features.h"

namespace pgm {
namespace {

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

bool first_label(const float* features) { return features[kImageLogit] > 0 && !features[kOutside]; }

void set_pairwise(Partition& partition, float side, const Network& network) {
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
    distance[k] = 0.045f * (kLearnedGrid / side) * apart + 6 * step * step;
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
    set_pairwise(partition, scene.frame.width, model.pairwise);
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
  for (int i = 0; i < labelling.size(); ++i) labelling.unary[i] = logistic(logits[i][0]);
}

}  // namespace pgm
