#include "graph/labelling.h"

namespace pgm {
namespace {

// By label, whether each node holds a marked pixel.
std::array<std::vector<uint8_t>, 2> marks_at_nodes(const Marks& marks, const Frame& frame,
                                                   const Partition& partition) {
  std::array<std::vector<uint8_t>, 2> marked;
  for (auto& nodes : marked) nodes.resize(partition.regions.size());
  for (const auto& [cells, background, foreground] : marked_cells(marks, frame)) {
    for (int y = cells.y0; y < cells.y1; ++y) {
      for (const int32_t node : std::span(partition.superpixels.labels[y] + cells.x0, cells.width())) {
        marked[0][node] |= background;
        marked[1][node] |= foreground;
      }
    }
  }
  return marked;
}

// Superpixels follow the frame's box. A prompt's box that differs from it rules out the nodes it misses.
void clamp_outside(Box box, const Frame& frame, const Partition& partition, std::vector<int8_t>& clamp) {
  std::vector<uint8_t> touches_box(clamp.size());
  const Box seen = box.clipped(frame.window);
  if (!seen.empty()) {
    const Box cells = Frame{seen, frame.window, frame.width, frame.height}.grid_box();
    for (int y = cells.y0; y < cells.y1; ++y) {
      for (int x = cells.x0; x < cells.x1; ++x) touches_box[partition.superpixels.labels[y][x]] = true;
    }
  }
  for (size_t i = 0; i < clamp.size(); ++i) {
    if (!touches_box[i]) clamp[i] = -1;
  }
}

}  // namespace

Labelling::Labelling(const Scene& scene, const Partition& partition, const Prompt& prompt, Box image,
                     std::unique_ptr<Potentials> potentials)
    : scene(scene),
      partition(partition),
      prompt(prompt),
      potentials(std::move(potentials)),
      marked(marks_at_nodes(prompt.marks, scene.frame, partition)),
      clamp(size()),
      remote(size()),
      labels(size()),
      unary(size()),
      mixtures(prompt.mixtures) {
  for (const int label : {0, 1}) any_marked[label] = std::ranges::max(marked[label]);
  for (int i = 0; i < size(); ++i) {
    const bool hidden = !partition.transparent.empty() && partition.transparent[i];
    clamp[i] = outside(i) || hidden ? -1 : marked[1][i] - marked[0][i];
  }
  if (prompt.box && *prompt.box != scene.frame.box) clamp_outside(*prompt.box, scene.frame, partition, clamp);
  // The mask on show reaches the graph only through the predictor, or a click could hardly move it.
  if (prompt.prior.data) {
    prior = node_means(partition, sample_prior(prompt.prior, image, scene.frame));
    for (float& mean : prior) mean = std::fmin(std::fmax(mean, 0.f), 1.f);
  }
}

void Labelling::inherit(const Labelling& coarser) {
  coarse = node_means(partition, paint(coarser.partition.superpixels, coarser.probability));
  // A marginal of 0 or 1 would cut the node off from the other label for good.
  for (float& marginal : coarse) marginal = std::clamp(marginal, 0.1f, 0.9f);
}

std::vector<int> Labelling::members(int label) const {
  return nodes_where(size(), [&](int i) { return labels[i] == label && !remote[i]; });
}

void Labelling::fit_mixtures(const Settings& settings) {
  for (const int label : {0, 1}) {
    if (!prompt.refit && !prompt.mixtures[label].empty()) continue;
    fit_mixture(partition.regions, members(label), settings.components[label], mixtures[label]);
  }
}

}  // namespace pgm
