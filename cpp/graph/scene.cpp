#include "graph/scene.h"

#include "core/pool.h"
#include "core/stopwatch.h"
#include "edge/refine.h"

namespace pgm {
namespace {

std::vector<uint8_t> transparent_nodes(const Partition& partition, const Plane<float>& opacity) {
  std::vector<uint8_t> transparent(partition.regions.size(), 1);
  const int32_t* label = partition.superpixels.labels.data();
  for (size_t i = 0; i < opacity.size(); ++i) transparent[label[i]] &= opacity.data()[i] < 128;
  return transparent;
}

// Thumbnails gain nothing from the full grid. Small objects in larger photos do.
int learned_grid(Box image) { return image.area() <= 64 * 64 ? 128 : kLearnedGrid; }

// Superpixels keep their size on a smaller learned grid.
int superpixels_for(const Frame& frame, const Settings& settings) {
  if (!settings.learned) return settings.superpixels;
  return std::max<int64_t>(
      1, int64_t{settings.superpixels} * frame.width * frame.height / (kLearnedGrid * kLearnedGrid));
}

}  // namespace

Frame frame_for(Box box, Box image, const Settings& settings) {
  return settings.learned ? square_frame(box, image, learned_grid(image))
                          : ring_frame(box, image, settings.ring, kColourGridCells);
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

Scene build_scene(const ImageView& image, const Frame& frame, const Settings& settings, const Model& model,
                  int threads) {
  const int partitions = settings.votes + settings.multiscale;
  Scene scene{frame, nullptr, std::vector<Partition>(partitions), false, {}, {}};
  Planes<float> rgb, lab;
  Plane<uint8_t> gradient;
  Plane<float> opacity;
  {
    const Stopwatch stopwatch(Stage::pixels);
    scene.pyramid = std::make_shared<Pyramid>(pyramid_for(image, frame, threads));
    rgb = PGM_DISPATCH(resample_window)(*scene.pyramid, frame.width, frame.height);
    lab = PGM_DISPATCH(to_lab)(rgb);
    gradient = PGM_DISPATCH(colour_gradient)(lab);
    scene.flat = std::all_of(gradient.data(), gradient.data() + gradient.size(),
                             [](uint8_t level) { return level < 10; });
    if (const auto& full = scene.pyramid->opacity; full.size()) {
      opacity = PGM_DISPATCH(resample_bytes)(full, full.width(), full.height(), frame.width, frame.height);
    }
  }
  parallel_for(partitions + settings.learned, threads, [&](int task) {
    if (task == partitions) {
      const Stopwatch stopwatch(Stage::image_network);
      scene.image_features = model.image.run(colour_input(frame, rgb), place_input(frame));
      return;
    }
    Partition& partition = scene.partitions[task];
    Stopwatch stopwatch(Stage::superpixels);
    const int fine = superpixels_for(frame, settings), count = task < settings.votes ? fine : (fine + 3) / 4;
    partition.superpixels = watershed(gradient, frame.grid_box(), count, settings.seed + task);
    stopwatch.next(Stage::gaussians);
    partition.regions = describe_regions(partition.superpixels, lab, gradient);
    if (opacity.size()) partition.transparent = transparent_nodes(partition, opacity);
  });
  return scene;
}

Plane<float> paint(const Superpixels& superpixels, std::span<const float> values) {
  const Plane<int32_t>& labels = superpixels.labels;
  Plane<float> grid(labels.width(), labels.height());
  std::transform(labels.data(), labels.data() + labels.size(), grid.data(),
                 [&](int32_t label) { return values[label]; });
  return grid;
}

Logits to_smallest_level(const Plane<float>& grid, const Pyramid& pyramid) {
  // Halving rounds up, so the level reaches a little past the window.
  const Plane<uint8_t>&full = pyramid.levels.front()[0], &smallest = pyramid.levels.back()[0];
  const double scale = std::ldexp(1.0, static_cast<int>(pyramid.levels.size()) - 1);
  const float extent_x = grid.width() * scale * smallest.width() / full.width();
  const float extent_y = grid.height() * scale * smallest.height() / full.height();
  return PGM_DISPATCH(to_logits)(
      PGM_DISPATCH(resample)(grid, extent_x, extent_y, smallest.width(), smallest.height()));
}

}  // namespace pgm
