// The one-channel images that the stages pass on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/blocks.h"
#include "core/box.h"

namespace pgm {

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

  // A plane over the caller's memory, which must outlive it.
  static Plane borrowed(T* values, int width, int height) {
    Plane plane;
    plane.width_ = width;
    plane.height_ = height;
    plane.values_ = {values, {.borrowed = true}};
    return plane;
  }

  // For reading only, while this plane lives.
  Plane view() const { return borrowed(values_.get(), width_, height_); }

  Plane copy() const {
    Plane result(width_, height_);
    std::copy_n(data(), size(), result.data());
    return result;
  }

  // Drops the rows from `count` on.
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
