#pragma once

#include "core/plane.h"

namespace pgm {

// height x width x channels floats, channels innermost. A list of nodes or edges is one column wide.
class Tensor {
 public:
  Tensor() = default;
  Tensor(int height, int width, int channels)
      : height_(height), width_(width), values_(channels, height * width) {}
  Tensor(int height, int width, int channels, float value)
      : height_(height), width_(width), values_(channels, height * width, value) {}

  Tensor copy() const {
    Tensor result(height_, width_, channels());
    std::copy_n(data(), size(), result.data());
    return result;
  }

  // Drops the rows from `count` on, of a tensor one column wide.
  void keep_rows(int count) {
    height_ = count;
    values_.keep_rows(count);
  }

  int height() const { return height_; }
  int width() const { return width_; }
  int channels() const { return values_.width(); }
  int rows() const { return values_.height(); }
  size_t size() const { return values_.size(); }
  float* data() { return values_.data(); }
  const float* data() const { return values_.data(); }
  float* operator[](int row) { return values_[row]; }
  const float* operator[](int row) const { return values_[row]; }
  float* at(int y, int x) { return values_[y * width_ + x]; }
  const float* at(int y, int x) const { return values_[y * width_ + x]; }

 private:
  int height_ = 0, width_ = 0;
  Plane<float> values_;
};

}  // namespace pgm
