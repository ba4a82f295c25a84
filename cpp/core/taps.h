// Copies of what passed between the stages, by name, for training and the tests.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor.h"

namespace pgm {

class Taps {
 public:
  struct Array {
    std::string name;
    std::vector<ptrdiff_t> shape;
    std::variant<std::vector<float>, std::vector<int32_t>, std::vector<int8_t>, std::vector<uint8_t>> values;
    bool in_list = false;  // Arrays of this name form a list, in the order of recording.
  };

  template <class T>
  Array& record(std::string name, const T* values, std::vector<ptrdiff_t> shape) {
    ptrdiff_t count = 1;
    for (const ptrdiff_t size : shape) count *= size;
    return arrays_.emplace_back(
        Array{std::move(name), std::move(shape), std::vector<T>(values, values + count)});
  }

  template <class T>
  Array& record(std::string name, const std::vector<T>& values) {
    return record(std::move(name), values.data(), {std::ssize(values)});
  }

  template <class T>
  Array& record(std::string name, const Plane<T>& plane) {
    return record(std::move(name), plane.data(), {plane.height(), plane.width()});
  }

  // As (3, height, width).
  template <class T>
  Array& record(std::string name, const Planes<T>& planes) {
    std::vector<T> values;
    for (const Plane<T>& plane : planes)
      values.insert(values.end(), plane.data(), plane.data() + plane.size());
    return arrays_.emplace_back(
        Array{std::move(name), {3, planes[0].height(), planes[0].width()}, std::move(values)});
  }

  Array& record(std::string name, const Tensor& tensor) {
    return record(std::move(name), tensor.data(), {tensor.height(), tensor.width(), tensor.channels()});
  }

  // As (rows, channels), for a list of nodes or edges.
  Array& record_rows(std::string name, const Tensor& tensor) {
    return record(std::move(name), tensor.data(), {tensor.rows(), tensor.channels()});
  }

  std::span<const Array> arrays() const { return arrays_; }

 private:
  std::vector<Array> arrays_;
};

}  // namespace pgm
