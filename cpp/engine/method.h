// The little that differs between a model and the paper's method. The driver is the same for both.
#pragma once

#include "engine/view.h"

namespace pgm {

// The settings that depend on the size of the frame.
struct ScaledSettings {
  int superpixels;  // About how many fill the frame's box.
  int votes;
  float unary_weight;
};

class Method {
 public:
  virtual ~Method() = default;

  virtual Frame frame(Box box, Box image) const = 0;

  virtual ScaledSettings scaled_to(const Frame& frame) const = 0;

  // Null for the paper's method, whose views then have no encoding and no prediction.
  virtual const Predictor* predictor() const = 0;

  virtual std::unique_ptr<Potentials> potentials(const View& view, int partition) const = 0;
};

// Both arguments must outlive the method.
std::unique_ptr<const Method> make_method(const Settings& settings, const Model& model);

// All that a run needs besides its jobs.
struct Engine {
  Engine(const Settings& settings, std::shared_ptr<const Model> model, Device device, int threads)
      : settings(settings),
        model(std::move(model)),
        method(make_method(settings, *this->model)),
        device(device),
        threads(threads) {}

  const Settings& settings;
  std::shared_ptr<const Model> model;
  std::unique_ptr<const Method> method;
  Device device;
  int threads;
};

}  // namespace pgm
