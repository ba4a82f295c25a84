#include "graph/rounds.h"

#include "core/pool.h"
#include "core/stopwatch.h"
#include "graph/colour_potentials.h"
#include "graph/learned_potentials.h"

namespace pgm {
namespace {

MarginalProblem problem_of(Labelling& labelling, const Settings& settings) {
  labelling.probability = labelling.unary;
  // Graph matching starts from uniform marginals. The networks were trained to start from their own.
  if (!settings.learned && settings.solver.max_steps > 0) std::ranges::fill(labelling.probability, 0.5f);
  return {labelling.partition.regions.graph(),
          (settings.learned ? labelling.partition.same : labelling.same).data(),
          labelling.differ.empty() ? nullptr : labelling.differ.data(),
          labelling.unary.data(),
          labelling.clamp.data(),
          labelling.probability.data()};
}

// Eq. 20: a pair's probability of sharing a label, times both coarse marginals of that label.
void weight_by_coarse_scale(Labelling& labelling, MarginalProblem& problem) {
  if (labelling.coarse.empty()) return;
  const Graph& graph = problem.graph;
  auto& [back, front] = labelling.same_by_label;
  back.resize(graph.entries()), front.resize(graph.entries());
  for (int i = 0; i < graph.nodes; ++i) {
    for (int entry = graph.row_start[i]; entry < graph.row_start[i + 1]; ++entry) {
      const float here = labelling.coarse[i], there = labelling.coarse[graph.neighbour[entry]];
      front[entry] = problem.same[entry] * here * there,
      back[entry] = problem.same[entry] * (1 - here) * (1 - there);
    }
  }
  problem.same = front.data(), problem.same_background = back.data(),
  problem.differ_background = problem.differ;
}

// Returns whether no label changed.
bool relabel(Labelling& labelling) {
  bool same = true;
  for (int i = 0; i < labelling.size(); ++i) {
    const uint8_t label = labelling.probability[i] > 0.5f;
    same &= std::exchange(labelling.labels[i], label) == label;
  }
  return same;
}

}  // namespace

void complete_scenes(std::span<Scene* const> scenes, const Engine& engine) {
  std::vector<NeighbourProblem> problems;
  for (Scene* scene : scenes) {
    for (Partition& partition : scene->partitions) {
      const Graph graph = partition.regions.graph();
      partition.divergence.resize(graph.entries()), partition.kept.resize(graph.entries());
      problems.push_back({graph, partition.regions.prepared.data(), engine.settings.neighbours,
                          partition.divergence.data(), partition.kept.data()});
    }
  }
  {
    const Stopwatch stopwatch(Stage::pairwise);
    choose_neighbours(problems, engine.device, engine.threads);
  }
  if (!engine.settings.learned) return;
  parallel_for(scenes.size(), engine.threads,
               [&](int i) { add_learned_features(*scenes[i], engine.settings, engine.model); });
}

void run_rounds(std::vector<Labelling*> labellings, const Engine& engine) {
  const Settings& settings = engine.settings;
  for (int round = 0; round < settings.rounds && !labellings.empty(); ++round) {
    std::vector<WeightProblem> weights(labellings.size());
    std::vector<MarginalProblem> problems(labellings.size());
    parallel_for(labellings.size(), engine.threads, [&](int i) {
      if (settings.learned)
        learned_potentials(*labellings[i], settings, engine.model, round);
      else
        weights[i] = colour_potentials(*labellings[i], settings, round);
      problems[i] = problem_of(*labellings[i], settings);
    });
    Stopwatch stopwatch(Stage::pairwise);
    if (!settings.learned) pairwise_weights(weights, engine.device, engine.threads);
    for (size_t i = 0; i < problems.size(); ++i) weight_by_coarse_scale(*labellings[i], problems[i]);
    stopwatch.next(Stage::solver);
    marginals(problems, settings.solver, engine.device, engine.threads);
    std::erase_if(labellings, [&](Labelling* labelling) { return relabel(*labelling) && round > 0; });
  }
}

}  // namespace pgm
