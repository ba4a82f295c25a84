#include "engine/method.h"

#include <cmath>

#include "graph/colour_potentials.h"

namespace pgm {
namespace {

class LearnedMethod final : public Method {
 public:
  LearnedMethod(const Settings& settings, const Model& model) : settings_(settings), model_(model) {}

  Frame frame(Box box, Box image) const override {
    // A thumbnail gains nothing from the full grid, though a small object in a larger photo does. Only the
    // core's predictor takes grids of any size.
    const bool shrinks = image.area() <= 64 * 64 && model_.predictor->runs_in_core();
    return square_frame(box, image, shrinks ? std::min(model_.grid, kThumbnailGrid) : model_.grid);
  }

  // Superpixels keep their size in cells on a thumbnail's grid.
  ScaledSettings scaled_to(const Frame& frame) const override {
    const int64_t cells = int64_t{frame.width} * frame.height;
    const int64_t superpixels =
        std::max<int64_t>(1, settings_.superpixels * cells / (model_.grid * model_.grid));
    return {static_cast<int>(superpixels), settings_.votes, settings_.solver.unary_weight};
  }

  const Predictor* predictor() const override { return model_.predictor.get(); }

  std::unique_ptr<Potentials> potentials(const View& view, int partition) const override {
    return std::make_unique<LearnedPotentials>(view.prediction->graphs[partition], settings_, model_.graph);
  }

 private:
  static constexpr int kThumbnailGrid = 128;

  const Settings& settings_;
  const Model& model_;
};

class ColourMethod final : public Method {
 public:
  explicit ColourMethod(const Settings& settings) : settings_(settings) {}

  Frame frame(Box box, Box image) const override {
    return ring_frame(box, image, settings_.colour->ring, kLargestBox);
  }

  // A small box gets fewer superpixels and fewer votes, an odd number of them. Its ring is then fewer steps
  // from its middle and pulls harder, which the unary weight makes up for.
  ScaledSettings scaled_to(const Frame& frame) const override {
    const int cells = static_cast<int>(frame.grid_box().area());
    const int superpixels =
        std::min(settings_.superpixels, std::max(cells / kCellsInSuperpixel, kFewSuperpixels));
    const int votes = std::min(settings_.votes, 1 + 2 * (cells / kCellsForTwoVotes));
    const float coarsening = std::sqrt(static_cast<float>(settings_.superpixels) / superpixels);
    return {superpixels, votes, settings_.solver.unary_weight * std::min(coarsening, 2.f)};
  }

  const Predictor* predictor() const override { return nullptr; }

  std::unique_ptr<Potentials> potentials(const View&, int) const override {
    return std::make_unique<ColourPotentials>(settings_);
  }

 private:
  // A box of up to this many pixels is worked on at full size.
  static constexpr int kLargestBox = 250'000;
  static constexpr int kCellsInSuperpixel = 8;
  static constexpr int kFewSuperpixels = 16;
  static constexpr int kCellsForTwoVotes = 11'000;

  const Settings& settings_;
};

}  // namespace

std::unique_ptr<const Method> make_method(const Settings& settings, const Model& model) {
  if (settings.colour) return std::make_unique<ColourMethod>(settings);
  return std::make_unique<LearnedMethod>(settings, model);
}

}  // namespace pgm
