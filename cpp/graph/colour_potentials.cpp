#include "graph/colour_potentials.h"

#include <numeric>
#include <random>

#include "core/stopwatch.h"
#include "maths/unary.h"

namespace pgm {
namespace {

constexpr uint8_t kUndecided = 2;
constexpr float kSmallestBandwidth = 1e-3f;

float median(std::vector<float> values) {
  if (values.empty()) return 1;
  const auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return std::max(*middle, kSmallestBandwidth);
}

float mean(const std::vector<float>& values) {
  if (values.empty()) return 1;
  return std::max<float>(std::accumulate(values.begin(), values.end(), 0.0) / values.size(),
                         kSmallestBandwidth);
}

std::vector<int> labelled(const Labelling& labelling, int label) {
  return nodes_where(labelling.size(), [&](int i) { return labelling.labels[i] == label; });
}

std::vector<float> values_at(const std::vector<float>& values, const std::vector<int>& nodes) {
  std::vector<float> chosen(nodes.size());
  std::ranges::transform(nodes, chosen.begin(), [&](int i) { return values[i]; });
  return chosen;
}

// The third of the free area least like the known background starts the foreground, and the third most like
// it joins the background.
void label_thirds(Labelling& labelling, const Settings& settings) {
  const Regions& regions = labelling.partition.regions;
  Mixture known;
  fit_mixture(regions, labelled(labelling, 0), settings.components[0], known);
  const auto divergence = mixture_divergence(regions, known);
  auto free = nodes_where(labelling.size(), [&](int i) { return labelling.clamp[i] == 0; });
  std::ranges::stable_sort(free, {}, [&](int i) { return divergence[i]; });
  double total = 0, before = 0;
  for (const int i : free) total += regions.places[i].cells;
  for (const int i : free) {
    before += regions.places[i].cells;
    if (before <= total / 3) labelling.labels[i] = 0;
    if (before > 2 * total / 3) labelling.labels[i] = 1;
  }
}

void label_first(Labelling& labelling, const Settings& settings) {
  const bool strokes_only = !labelling.prompt.box && labelling.any_marked[1];
  const bool needs_ring = !strokes_only || !labelling.any_marked[0];
  for (int i = 0; i < labelling.size(); ++i) {
    uint8_t& label = labelling.labels[i];
    if (labelling.clamp[i]) {
      label = labelling.clamp[i] > 0;
    } else if (!labelling.prior.empty()) {
      label = labelling.prior[i] > 0.5f;
    } else {
      label = needs_ring && labelling.in_ring(i) ? 0 : kUndecided;
    }
  }
  if (labelling.prior.empty() && !strokes_only && !settings.colour->background_start)
    label_thirds(labelling, settings);
}

void set_unary(Labelling& labelling, const Settings& settings, bool tune) {
  std::vector<float> divergence[2];
  float bandwidth[2];
  for (const int label : {0, 1}) {
    divergence[label] = mixture_divergence(labelling.partition.regions, labelling.mixtures[label]);
    const auto within = values_at(divergence[label], labelled(labelling, label));
    bandwidth[label] = tune ? mean(within) : median(within);  // Eq. 17; Eq. 8 and 26
  }
  const bool background_only = settings.colour->background_start && labelling.mixtures[1].empty();
  if (!tune && !background_only) bandwidth[0] = bandwidth[1];
  // Each kernel is a density, with the factor 1 / bandwidth. Without it the wider class swallows the other.
  const float normaliser = std::log(bandwidth[1] / bandwidth[0]);
  for (int i = 0; i < labelling.size(); ++i) {
    const float from_background = divergence[0][i] / bandwidth[0];
    float& unary = labelling.unary[i];
    unary = background_only
                ? unary_probability(from_background)
                : unary_probability(divergence[1][i] / bandwidth[1] + normaliser, from_background);
    if (labelling.prior.empty()) continue;
    const float prior = std::clamp(labelling.prior[i], 0.05f, 0.95f);
    unary = unary * prior / (unary * prior + (1 - unary) * (1 - prior));
  }
}

// Eq. 10 for a sample of the pairs with one end in each set.
std::vector<float> sampled_divergences(const Regions& regions, const std::vector<int>& some,
                                       const std::vector<int>& others, int count) {
  if (some.empty() || others.empty()) return {};
  std::minstd_rand random;
  std::vector<IndexPair> pairs(count);
  for (auto& pair : pairs)
    pair = {some[random() % uint32_t(some.size())], others[random() % uint32_t(others.size())]};
  std::vector<float> divergences(count);
  pair_kl(regions.prepared.data(), pairs, divergences.data());
  return divergences;
}

}  // namespace

PairwiseTerms ColourPotentials::update(Labelling& labelling, int round) {
  const ColourSettings& colour = *settings_.colour;
  const Partition& partition = labelling.partition;
  const Regions& regions = partition.regions;
  const bool tune = colour.auto_tune && round > 0;
  Stopwatch stopwatch(Stage::mixtures);
  if (round == 0) label_first(labelling, settings_);
  labelling.fit_mixtures(settings_);

  stopwatch.next(Stage::unary);
  set_unary(labelling, settings_, tune);
  // Graph matching starts from uniform marginals.
  labelling.probability = labelling.unary;
  if (settings_.solver.max_steps > 0) std::ranges::fill(labelling.probability, 0.5f);

  stopwatch.next(Stage::pairwise);
  same_.resize(partition.divergence.size());
  differ_.resize(colour.repulsion ? partition.divergence.size() : 0);
  WeightProblem problem{regions.graph(), partition.divergence.data(), partition.kept.data()};
  problem.same = same_.data();
  problem.differ = colour.repulsion ? differ_.data() : nullptr;
  if (colour.adjacent_bandwidth) {
    problem.bandwidth[0] = median(partition.divergence);
  } else if (tune) {  // Eq. 18
    const auto back = labelled(labelling, 0);
    const auto front = labelled(labelling, 1);
    problem.bandwidth[0] = mean(sampled_divergences(regions, back, back, 1000));
    problem.bandwidth[1] = median(sampled_divergences(regions, back, front, 1000));
    problem.bandwidth[2] = mean(sampled_divergences(regions, front, front, 1000));
    problem.labels = labelling.labels.data();
  } else {  // Eq. 13
    const auto all = nodes_where(regions.size(), [](int) { return true; });
    problem.bandwidth[0] = median(sampled_divergences(regions, all, all, 3000));
  }
  return {problem.same, problem.differ, problem};
}

}  // namespace pgm
