#include "engine/record.h"

namespace pgm {
namespace {

void record_box(const char* name, const Box& box, Taps& taps) {
  taps.record(name, std::vector{box.x0, box.y0, box.x1, box.y1});
}

void record_partition(const Partition& partition, Taps& taps) {
  const Superpixels& superpixels = partition.superpixels;
  const Regions& regions = partition.regions;
  std::vector<int32_t> seeds;
  for (const Cell& seed : superpixels.seeds) seeds.insert(seeds.end(), {seed.x, seed.y});
  std::vector<int32_t> ends;
  for (const Edge& edge : regions.edges) ends.insert(ends.end(), {edge.first, edge.second});
  taps.record("labels", superpixels.labels);
  taps.record("seeds", seeds.data(), {regions.size(), 2});
  taps.record("inside", &superpixels.inside, {});
  taps.record("gaussians", reinterpret_cast<const float*>(regions.gaussians.data()),
              {regions.size(), sizeof(Gaussian) / sizeof(float)});
  taps.record("edges", ends.data(), {std::ssize(regions.edges), 2});
  taps.record("row_start", regions.row_start);
  taps.record("neighbour", regions.neighbour);
}

void record_labelling(const Labelling& labelling, Taps& taps) {
  taps.record("clamp", labelling.clamp);
  taps.record("unary", labelling.unary);
  taps.record("probability", labelling.probability);
  for (const auto& weights : labelling.same_by_label) taps.record("same_by_label", weights).in_list = true;
}

}  // namespace

void record_pass(const Pass& pass, float soft_iou, const Engine& engine, Taps& taps) {
  const Labelling& labelling = pass.labellings.front();
  const Scene& scene = labelling.scene;
  record_box("frame_box", scene.frame.box, taps);
  record_box("window", scene.frame.window, taps);
  for (const auto& level : scene.pyramid->levels) taps.record("levels", level).in_list = true;

  // A scene does not keep its grid.
  const Grid grid(*scene.pyramid, scene.frame);
  taps.record("lab", grid.lab);
  taps.record("gradient", grid.gradient);
  if (const Predictor* predictor = engine.method->predictor()) {
    const Query query{scene.frame, pass.prompt, pass.image.bounds()};
    taps.record("colours", interleaved(*grid.rgb));
    taps.record("prompt_planes", prompt_planes(query, predictor->reads_marks()));
    taps.record("prediction", pass.view.prediction->map);
    taps.record("detail", pass.view.prediction->detail);
  }
  record_partition(labelling.partition, taps);
  record_labelling(labelling, taps);
  labelling.potentials->record(labelling, soft_iou, taps);
}

}  // namespace pgm
