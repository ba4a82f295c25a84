// Rectangles and the one-channel images that the stages pass on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/blocks.h"

namespace pgm {

// x1 and y1 are exclusive.
struct Box {
  int x0 = 0, y0 = 0, x1 = 0, y1 = 0;

  int width() const { return x1 - x0; }
  int height() const { return y1 - y0; }
  int64_t area() const { return int64_t{width()} * height(); }
  bool empty() const { return x1 <= x0 || y1 <= y0; }
  bool contains(int x, int y) const { return x >= x0 && x < x1 && y >= y0 && y < y1; }
  bool operator==(const Box&) const = default;

  Box grown(int dx, int dy) const { return {x0 - dx, y0 - dy, x1 + dx, y1 + dy}; }
  Box relative_to(const Box& frame) const {
    return {x0 - frame.x0, y0 - frame.y0, x1 - frame.x0, y1 - frame.y0};
  }
  Box clipped(const Box& to) const {
    return {std::max(x0, to.x0), std::max(y0, to.y0), std::min(x1, to.x1), std::min(y1, to.y1)};
  }
  Box joined(const Box& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(x0, other.x0), std::min(y0, other.y0), std::max(x1, other.x1), std::max(y1, other.y1)};
  }
};

// Rows follow each other without gaps. A new plane's values are unset.
template <class T>
class Plane {
 public:
  Plane() = default;
  Plane(int width, int height)
      : width_(width),
        height_(height),
        values_(static_cast<T*>(acquire_block(size() * sizeof(T))), {size() * sizeof(T)}) {}
  Plane(int width, int height, T value) : Plane(width, height) { std::fill_n(data(), size(), value); }

  // Over memory that outlives the plane.
  static Plane borrowed(T* values, int width, int height) {
    Plane plane;
    plane.width_ = width, plane.height_ = height, plane.values_ = {values, {.borrowed = true}};
    return plane;
  }

  Plane copy() const {
    Plane twin(width_, height_);
    std::copy_n(data(), size(), twin.data());
    return twin;
  }

  void keep_rows(int count) { height_ = count; }

  int width() const { return width_; }
  int height() const { return height_; }
  Box bounds() const { return {0, 0, width_, height_}; }
  size_t size() const { return static_cast<size_t>(width_) * height_; }
  T* data() { return values_.get(); }
  const T* data() const { return values_.get(); }
  T* operator[](int y) { return data() + static_cast<size_t>(y) * width_; }
  const T* operator[](int y) const { return data() + static_cast<size_t>(y) * width_; }

 private:
  int width_ = 0, height_ = 0;
  std::unique_ptr<T, ReleaseBlock> values_;
};

template <class T>
using Planes = std::array<Plane<T>, 3>;

template <class T>
Planes<T> make_planes(int width, int height) {
  return {Plane<T>(width, height), Plane<T>(width, height), Plane<T>(width, height)};
}

}  // namespace pgm
