#include "graph/rounds.h"

#include "core/pool.h"
#include "core/stopwatch.h"

namespace pgm {
namespace {

// Eq. 20: a pair's probability of sharing a label, times both coarse marginals of that label.
void weight_by_coarse_scale(Labelling& labelling, MarginalProblem& problem) {
  const Graph& graph = problem.graph;
  auto& [back, front] = labelling.same_by_label;
  back.resize(graph.entries());
  front.resize(graph.entries());
  for (int i = 0; i < graph.nodes; ++i) {
    for (int entry = graph.row_start[i]; entry < graph.row_start[i + 1]; ++entry) {
      const float here = labelling.coarse[i];
      const float there = labelling.coarse[graph.neighbour[entry]];
      front[entry] = problem.same[entry] * here * there;
      back[entry] = problem.same[entry] * (1 - here) * (1 - there);
    }
  }
  problem.same = front.data();
  problem.same_background = back.data();
  problem.differ_background = problem.differ;
}

MarginalProblem problem_of(Labelling& labelling, const PairwiseTerms& pairwise) {
  MarginalProblem problem{.graph = labelling.partition.regions.graph(),
                          .same = pairwise.same,
                          .differ = pairwise.differ,
                          .unary = labelling.unary.data(),
                          .clamp = labelling.clamp.data(),
                          .probability = labelling.probability.data()};
  if (!labelling.coarse.empty()) weight_by_coarse_scale(labelling, problem);
  return problem;
}

// Takes the labels from the marginals, and returns whether any changed.
bool relabel(Labelling& labelling) {
  bool changed = false;
  for (int i = 0; i < labelling.size(); ++i) {
    const uint8_t label = labelling.probability[i] > 0.5f;
    changed |= labelling.labels[i] != label;
    labelling.labels[i] = label;
  }
  return changed;
}

}  // namespace

void run_rounds(std::vector<Labelling*> labellings, const Settings& settings, Device device, int threads) {
  for (int round = 0; round < settings.rounds && !labellings.empty(); ++round) {
    std::vector<PairwiseTerms> pairwise(labellings.size());
    parallel_for(labellings.size(), threads,
                 [&](int i) { pairwise[i] = labellings[i]->potentials->update(*labellings[i], round); });

    Stopwatch stopwatch(Stage::pairwise);
    std::vector<WeightProblem> pending;
    for (const PairwiseTerms& terms : pairwise) {
      if (terms.pending) pending.push_back(*terms.pending);
    }
    if (!pending.empty()) pairwise_weights(pending, device, threads);
    std::vector<MarginalProblem> problems;
    for (size_t i = 0; i < labellings.size(); ++i)
      problems.push_back(problem_of(*labellings[i], pairwise[i]));

    stopwatch.next(Stage::solver);
    marginals(problems, settings.solver, device, threads);
    std::erase_if(labellings, [&](Labelling* labelling) {
      const bool changed = relabel(*labelling);
      return round > 0 && !changed;
    });
  }
}

}  // namespace pgm
