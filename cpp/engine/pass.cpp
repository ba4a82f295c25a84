#include "engine/pass.h"

#include <deque>
#include <map>

#include <stdexcept>

#include "core/pool.h"
#include "core/stopwatch.h"
#include "graph/rounds.h"

namespace pgm {
namespace {

// A pass, and the parts of its view that are being made anew.
struct Work {
  Pass& pass;
  Frame frame;
  std::shared_ptr<Scene> scene{};
  std::shared_ptr<Prediction> prediction{};
  GridColours colours{};  // Set while they wait to be encoded.
};

// Drops what no longer holds of the pass's view, and sets empty parts in its place.
Work plan(Pass& pass, const Engine& engine) {
  Work work{pass, engine.method->frame(pass.box, pass.image.bounds())};
  View& view = pass.view;
  if (view.encoded.window != work.frame.window) view.encoded = {work.frame.window, nullptr};
  if (!view.scene || view.scene->frame != work.frame) {
    work.scene = std::make_shared<Scene>();
    view = {view.encoded, work.scene, nullptr};
  }
  const Predictor* predictor = engine.method->predictor();
  if (predictor &&
      (!view.prediction || view.prediction->box != pass.prompt.box || predictor->reads_marks())) {
    work.prediction = std::make_shared<Prediction>();
    work.prediction->box = pass.prompt.box;
    view.prediction = work.prediction;
  }
  return work;
}

// Runs both steps of the predictor, each in one call, for those of the works that need it.
void predict(std::span<Work> works, const Model& model) {
  const Stopwatch stopwatch(Stage::predictor);
  std::vector<GridColours> colours;
  for (const Work& work : works) {
    if (work.colours) colours.push_back(work.colours);
  }
  if (!colours.empty()) {
    const std::vector<Encoding> encodings = model.predictor->encode(colours);
    auto encoding = encodings.begin();
    for (Work& work : works) {
      if (work.colours) work.pass.view.encoded.encoding = *encoding++;
      work.colours.reset();
    }
  }

  std::vector<Query> queries;
  for (const Work& work : works) {
    const Pass& pass = work.pass;
    if (work.prediction)
      queries.push_back({work.frame, pass.prompt, pass.image.bounds(), pass.view.encoded.encoding.get()});
  }
  if (queries.empty()) return;
  std::vector<Tensor> maps = model.predictor->predict(queries);
  auto map = maps.begin();
  for (Work& work : works) {
    if (!work.prediction) continue;
    if (map->channels() != 1 + model.embedding) {
      throw std::invalid_argument("the model's networks take " + std::to_string(1 + model.embedding) +
                                  " channels from its predictor, which gave " +
                                  std::to_string(map->channels()));
    }
    work.prediction->map = std::move(*map++);
  }
}

// Builds the scene up to its divergences. A predictor in the core runs beside the superpixels.
void look_at_image(Work& work, const Engine& engine) {
  const Settings& settings = engine.settings;
  const Predictor* predictor = engine.method->predictor();
  const ScaledSettings scaled = engine.method->scaled_to(work.frame);
  std::optional<Grid> grid;
  if (work.scene) {
    const Stopwatch stopwatch(Stage::pixels);
    auto pyramid = std::make_shared<const Pyramid>(pyramid_for(work.pass.image, work.frame, engine.threads));
    grid.emplace(*pyramid, work.frame);
    work.scene->frame = work.frame;
    work.scene->flat = grid->is_flat();
    work.scene->partitions.resize(scaled.votes + settings.multiscale);
    if (work.pass.keeps_pixels) work.scene->pyramid = std::move(pyramid);
    if (predictor && !work.pass.view.encoded.encoding) work.colours = grid->rgb;
  }
  const int partitions = work.scene ? static_cast<int>(work.scene->partitions.size()) : 0;
  const bool predicts_here = work.prediction && predictor->runs_in_core();
  parallel_for(partitions + predicts_here, engine.threads, [&](int task) {
    if (task == partitions) return predict({&work, 1}, *engine.model);
    const int count = task < scaled.votes ? scaled.superpixels : (scaled.superpixels + 3) / 4;
    work.scene->partitions[task] = make_partition(*grid, work.frame, count, settings.seed + task, settings);
  });
}

void complete_prediction(Prediction& prediction, const Scene& scene, const Engine& engine) {
  for (const Partition& partition : scene.partitions) {
    prediction.graphs.push_back(
        learn_graph(scene.frame, partition, prediction.map, engine.settings, engine.model->graph));
  }
  if (!scene.pyramid) return;
  const Stopwatch stopwatch(Stage::edge);
  prediction.detail = detail_within_superpixels(scene, scene.partitions.front(), prediction.map,
                                                prediction.graphs.front().nodes);
}

void update_views(std::span<Work> works, const Engine& engine) {
  parallel_for(works.size(), engine.threads, [&](int i) { look_at_image(works[i], engine); });
  const Predictor* predictor = engine.method->predictor();
  if (predictor && !predictor->runs_in_core()) predict(works, *engine.model);

  std::vector<Scene*> scenes;
  for (const Work& work : works) {
    if (work.scene) scenes.push_back(work.scene.get());
  }
  add_divergences(scenes, engine.settings, engine.device, engine.threads);
  parallel_for(works.size(), engine.threads, [&](int i) {
    if (works[i].prediction) complete_prediction(*works[i].prediction, *works[i].pass.view.scene, engine);
  });
}

Labelling start_labelling(const Pass& pass, int partition, const Engine& engine) {
  const Scene& scene = *pass.view.scene;
  return {scene, scene.partitions[partition], pass.prompt, pass.image.bounds(),
          engine.method->potentials(pass.view, partition)};
}

// Labellings that share a unary weight go to the solver together.
using LabellingsByWeight = std::map<float, std::vector<Labelling*>>;

void solve(const LabellingsByWeight& groups, const Engine& engine) {
  Settings settings = engine.settings;
  for (const auto& [unary_weight, labellings] : groups) {
    settings.solver.unary_weight = unary_weight;
    run_rounds(labellings, settings, engine.device, engine.threads);
  }
}

void label(std::span<Work> works, const Engine& engine) {
  const bool multiscale = engine.settings.multiscale;
  std::deque<Labelling> coarse;
  if (multiscale) {
    LabellingsByWeight groups;
    for (const Work& work : works) {
      const ScaledSettings scaled = engine.method->scaled_to(work.frame);
      coarse.push_back(start_labelling(work.pass, scaled.votes, engine));
      groups[scaled.unary_weight].push_back(&coarse.back());
    }
    solve(groups, engine);
  }
  LabellingsByWeight groups;
  for (size_t i = 0; i < works.size(); ++i) {
    Pass& pass = works[i].pass;
    const ScaledSettings scaled = engine.method->scaled_to(works[i].frame);
    for (int vote = 0; vote < scaled.votes; ++vote)
      pass.labellings.push_back(start_labelling(pass, vote, engine));
    for (Labelling& labelling : pass.labellings) {
      if (multiscale) labelling.inherit(coarse[i]);
      groups[scaled.unary_weight].push_back(&labelling);
    }
  }
  solve(groups, engine);
}

}  // namespace

void run_passes(std::span<Pass> passes, const Engine& engine) {
  std::vector<Work> works;
  for (Pass& pass : passes) {
    if (!pass.box.empty()) works.push_back(plan(pass, engine));
  }
  if (works.empty()) return;
  update_views(works, engine);
  label(works, engine);
}

}  // namespace pgm
