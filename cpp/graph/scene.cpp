#include "graph/scene.h"

#include "core/stopwatch.h"
#include "kernels/pairwise.h"

namespace pgm {
namespace {

std::vector<uint8_t> transparent_nodes(const Partition& partition, const Plane<float>& opacity) {
  std::vector<uint8_t> transparent(partition.regions.size(), 1);
  const int32_t* label = partition.superpixels.labels.data();
  for (size_t i = 0; i < opacity.size(); ++i) transparent[label[i]] &= opacity.data()[i] < 128;
  return transparent;
}

}  // namespace

Grid::Grid(const Pyramid& pyramid, const Frame& frame)
    : rgb(std::make_shared<Planes<float>>(PGM_DISPATCH(resample_window)(pyramid, frame.width, frame.height))),
      lab(PGM_DISPATCH(to_lab)(*rgb)),
      gradient(PGM_DISPATCH(colour_gradient)(lab)) {
  const Plane<uint8_t>& full = pyramid.opacity;
  if (full.size())
    opacity = PGM_DISPATCH(resample_bytes)(full, full.width(), full.height(), frame.width, frame.height);
}

bool Grid::is_flat() const {
  return std::all_of(gradient.data(), gradient.data() + gradient.size(),
                     [](uint8_t level) { return level < 10; });
}

Pyramid pyramid_for(const ImageView& image, const Frame& frame, int threads) {
  return PGM_DISPATCH(build_pyramid)(image, frame.window, 2 * frame.width * frame.height, threads);
}

Plane<uint8_t> gradient_of(const ImageView& image) {
  // In strips with a row of overlap, so that the float planes stay small.
  constexpr int kRows = 64;
  Plane<uint8_t> gradient(image.width, image.height);
  for (int top = 0; top < image.height; top += kRows) {
    const Box strip = Box{0, top - 1, image.width, top + kRows + 1}.clipped(image.bounds());
    const Pyramid pixels = PGM_DISPATCH(build_pyramid)(image, strip, INT64_MAX, 1);
    auto rgb = make_planes<float>(strip.width(), strip.height());
    for (int c = 0; c < 3; ++c) std::copy_n(pixels.levels[0][c].data(), rgb[c].size(), rgb[c].data());
    const auto part = PGM_DISPATCH(colour_gradient)(PGM_DISPATCH(to_lab)(rgb));
    std::copy_n(part[top - strip.y0], size_t(image.width) * std::min(kRows, image.height - top),
                gradient[top]);
  }
  return gradient;
}

Partition make_partition(const Grid& grid, const Frame& frame, int count, uint32_t seed,
                         const Settings& settings) {
  Partition partition;
  Stopwatch stopwatch(Stage::superpixels);
  partition.superpixels = settings.colour
                              ? watershed(grid.gradient, frame.grid_box(), count, seed)
                              : geodesic_superpixels(grid.lab, grid.gradient, frame.grid_box(), count, seed);
  stopwatch.next(Stage::gaussians);
  // The networks were trained with a ridge of 1, which hides differences of hue from the colour potentials.
  const float ridge = settings.colour ? 0.1f : 1;
  partition.regions = describe_regions(partition.superpixels, grid.lab, grid.gradient, ridge);
  if (settings.colour && settings.colour->second_neighbours) join_second_neighbours(partition.regions);
  if (grid.opacity.size()) partition.transparent = transparent_nodes(partition, grid.opacity);
  return partition;
}

void add_divergences(std::span<Scene* const> scenes, const Settings& settings, Device device, int threads) {
  if (scenes.empty()) return;
  const Stopwatch stopwatch(Stage::pairwise);
  std::vector<NeighbourProblem> problems;
  for (Scene* scene : scenes) {
    for (Partition& partition : scene->partitions) {
      const Graph graph = partition.regions.graph();
      partition.divergence.resize(graph.entries());
      partition.kept.resize(graph.entries());
      problems.push_back({graph, partition.regions.prepared.data(), settings.neighbours,
                          partition.divergence.data(), partition.kept.data()});
    }
  }
  choose_neighbours(problems, device, threads);
}

Plane<float> paint(const Superpixels& superpixels, std::span<const float> values) {
  const Plane<int32_t>& labels = superpixels.labels;
  Plane<float> grid(labels.width(), labels.height());
  std::transform(labels.data(), labels.data() + labels.size(), grid.data(),
                 [&](int32_t label) { return values[label]; });
  return grid;
}

std::vector<float> node_means(const Partition& partition, const Plane<float>& grid) {
  std::vector<float> means(partition.regions.size());
  const int32_t* node = partition.superpixels.labels.data();
  for (size_t i = 0; i < grid.size(); ++i) means[node[i]] += grid.data()[i];
  for (size_t i = 0; i < means.size(); ++i) means[i] /= partition.regions.places[i].cells;
  return means;
}

Logits to_smallest_level(const Plane<float>& grid, const Pyramid& pyramid) {
  // Halving rounds up, so the level reaches a little past the window.
  const Plane<uint8_t>& full = pyramid.levels.front()[0];
  const Plane<uint8_t>& smallest = pyramid.levels.back()[0];
  const double scale = std::ldexp(1.0, static_cast<int>(pyramid.levels.size()) - 1);
  const float extent_x = grid.width() * scale * smallest.width() / full.width();
  const float extent_y = grid.height() * scale * smallest.height() / full.height();
  return PGM_DISPATCH(to_logits)(
      PGM_DISPATCH(resample)(grid, extent_x, extent_y, smallest.width(), smallest.height()));
}

}  // namespace pgm
