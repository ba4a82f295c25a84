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

std::vector<float> values_at(const std::vector<float>& values, const std::vector<int>& nodes) {
  std::vector<float> chosen(nodes.size());
  std::ranges::transform(nodes, chosen.begin(), [&](int i) { return values[i]; });
  return chosen;
}

// A marked area, unlike the box, does not split the superpixels along its rim. Those that it covers less than
// half of are set free, or they would teach the background the object's colours. A thin stroke keeps its
// nodes.
void free_grazed_nodes(Labelling& labelling) {
  const Frame& frame = labelling.scene.frame;
  Plane<float> marked(frame.width, frame.height, 0.f);
  for (const auto& [cells, background, foreground] : marked_cells(labelling.prompt.marks, frame)) {
    for (int y = cells.y0; background && y < cells.y1; ++y)
      std::fill_n(marked[y] + cells.x0, cells.width(), 1.f);
  }
  const std::vector<float> share = node_means(labelling.partition, marked);
  const auto is_covered = [&](int i) { return share[i] >= 0.5f; };
  for (int i = 0; i < labelling.partition.superpixels.inside; ++i) {
    const bool is_grazed = labelling.marked[0][i] && !is_covered(i);
    if (is_grazed && std::ranges::any_of(labelling.partition.regions.neighbours_of(i), is_covered))
      labelling.clamp[i] = 0;
  }
}

// Of the known background within the box, only what borders on the rest trains the mixture (IV-B).
void find_remote_nodes(Labelling& labelling) {
  const auto is_known = [&](int i) { return labelling.clamp[i] < 0; };
  for (int i = 0; i < labelling.partition.superpixels.inside; ++i)
    labelling.remote[i] =
        is_known(i) && std::ranges::all_of(labelling.partition.regions.neighbours_of(i), is_known);
}

// The third of the free area least like the known background starts the foreground (II).
void label_least_like_third(Labelling& labelling, const Settings& settings) {
  const Regions& regions = labelling.partition.regions;
  Mixture known;
  fit_mixture(regions, labelling.members(0), settings.components[0], known);
  const auto divergence = mixture_divergence(regions, known);
  auto free = nodes_where(labelling.size(), [&](int i) { return labelling.clamp[i] == 0; });
  std::ranges::stable_sort(free, {}, [&](int i) { return divergence[i]; });
  double total = 0;
  for (const int i : free) total += regions.places[i].cells;
  double before = 0;
  for (const int i : free) {
    before += regions.places[i].cells;
    if (before > 2 * total / 3) labelling.labels[i] = 1;
  }
}

void label_first(Labelling& labelling, const Settings& settings) {
  // The image's rim is too doubtful a background to pick a third by.
  const bool rim_only = std::ranges::min(labelling.clamp) >= 0;
  const Start start =
      rim_only && settings.colour->start == Start::third ? Start::all : settings.colour->start;
  const bool strokes_only = !labelling.prompt.box && labelling.any_marked[1];
  const uint8_t unknown = start == Start::all && !strokes_only ? 1 : kUndecided;
  for (int i = 0; i < labelling.size(); ++i) {
    uint8_t& label = labelling.labels[i];
    if (labelling.clamp[i]) {
      label = labelling.clamp[i] > 0;
    } else if (!labelling.prior.empty()) {
      label = labelling.prior[i] > 0.5f;
    } else {
      label = !labelling.any_marked[0] && labelling.in_ring(i) ? 0 : unknown;
    }
  }
  if (start == Start::third && labelling.prior.empty() && !strokes_only)
    label_least_like_third(labelling, settings);
}

void set_unary(Labelling& labelling, const Settings& settings, bool tune) {
  std::vector<float> divergence[2];
  float bandwidth[2];
  for (const int label : {0, 1}) {
    divergence[label] = mixture_divergence(labelling.partition.regions, labelling.mixtures[label]);
    const auto within = values_at(divergence[label], labelling.members(label));
    bandwidth[label] = tune ? mean(within) : median(within);  // Eq. 17; Eq. 8 and 26
  }
  const bool background_only = settings.colour->start == Start::none && labelling.mixtures[1].empty();
  if (!tune && !background_only) bandwidth[0] = bandwidth[1];
  // Each kernel is a Gaussian density in three dimensions, with the factor bandwidth^(-3/2). Without it the
  // wider class swallows the other.
  const float normaliser = 1.5f * std::log(bandwidth[1] / bandwidth[0]);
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

// The median of Eq. 10 over the pairs with one end in each set, from as many samples as there are regions.
float median_divergence(const Regions& regions, const std::vector<int>& some,
                        const std::vector<int>& others) {
  if (some.empty() || others.empty()) return 1;
  std::minstd_rand random;
  std::vector<IndexPair> pairs(regions.size());
  for (auto& pair : pairs)
    pair = {some[random() % uint32_t(some.size())], others[random() % uint32_t(others.size())]};
  std::vector<float> divergences(pairs.size());
  pair_kl(regions.prepared.data(), pairs, divergences.data());
  return median(std::move(divergences));
}

// Eq. 18 for each label: the sum over its neighbouring pairs, in both orders, over the number of its nodes.
std::array<float, 2> bandwidths_within_labels(const Labelling& labelling) {
  const Graph graph = labelling.partition.regions.graph();
  const auto& labels = labelling.labels;
  double sum[2] = {};
  int nodes[2] = {};
  for (int i = 0; i < graph.nodes; ++i) {
    float row = 0;
    for (int entry = graph.row_start[i]; entry < graph.row_start[i + 1]; ++entry)
      row += labelling.partition.divergence[entry] * (labels[graph.neighbour[entry]] == labels[i]);
    sum[labels[i]] += row;
    ++nodes[labels[i]];
  }
  const auto of = [&](int label) {
    return std::max<float>(sum[label] / std::max(nodes[label], 1), kSmallestBandwidth);
  };
  return {of(0), of(1)};
}

}  // namespace

PairwiseTerms ColourPotentials::update(Labelling& labelling, int round) {
  const ColourSettings& colour = *settings_.colour;
  const Partition& partition = labelling.partition;
  const Regions& regions = partition.regions;
  const bool tune = colour.auto_tune && round > 0;
  Stopwatch stopwatch(Stage::mixtures);
  if (round == 0) {
    if (labelling.any_marked[0]) free_grazed_nodes(labelling);
    find_remote_nodes(labelling);
    label_first(labelling, settings_);
  }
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
  } else if (tune) {
    const auto [background, foreground] = bandwidths_within_labels(labelling);
    problem.bandwidth[0] = background;
    problem.bandwidth[1] = median_divergence(regions, labelling.members(0), labelling.members(1));
    problem.bandwidth[2] = foreground;
    problem.labels = labelling.labels.data();
  } else {  // Eq. 13
    const auto all = nodes_where(regions.size(), [](int) { return true; });
    problem.bandwidth[0] = median_divergence(regions, all, all);
  }
  return {problem.same, problem.differ, problem};
}

}  // namespace pgm
