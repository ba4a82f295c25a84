// Checked conversions between NumPy arrays and the pipeline's types.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "core/taps.h"
#include "image/pixels.h"
#include "network/network.h"

namespace pgm {

template <class T>
using Packed = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Corners = std::array<int, 4>;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// From the value of white, or from a tuple that starts with black, white and full opacity.
inline Levels to_levels(const py::object& given) {
  if (!py::isinstance<py::tuple>(given)) return {0, given.cast<double>(), given.cast<double>()};
  const py::tuple values = given;
  return {values[0].cast<double>(), values[1].cast<double>(), values[2].cast<double>()};
}

inline ImageView image_view(const py::array& image, const py::object& given_levels) {
  const Levels levels = to_levels(given_levels);
  require(image.ndim() == 3 && image.size() > 0 && image.shape(2) <= 4 && image.size() < (int64_t{1} << 31),
          "image must have shape (H, W, 1 to 4)");
  require(levels.white > levels.black && levels.opaque > 0,
          "white must be above black, and opacity positive");
  constexpr std::pair<const char*, Sample> kSamples[] = {{"B", Sample::uint8},
                                                         {"H", Sample::uint16},
                                                         {"e", Sample::float16},
                                                         {"f", Sample::float32},
                                                         {"d", Sample::float64}};
  const auto known = std::ranges::find_if(
      kSamples, [&](auto sample) { return image.dtype().equal(py::dtype(sample.first)); });
  require(known != std::end(kSamples), "image must be uint8, uint16, float16, float32 or float64");
  return {static_cast<const char*>(image.data()),
          int(image.shape(1)),
          int(image.shape(0)),
          int(image.shape(2)),
          image.strides(0),
          image.strides(1),
          image.strides(2),
          known->second,
          levels};
}

inline Box box_within(const Corners& corners, const Box& bounds) {
  const Box box{corners[0], corners[1], corners[2], corners[3]};
  require(!box.empty() && box.clipped(bounds) == box, "box must be non-empty and inside the image");
  return box;
}

inline py::tuple to_tuple(const Box& box) { return py::make_tuple(box.x0, box.y0, box.x1, box.y1); }

template <class T>
py::array_t<T> to_array(const Plane<T>& plane) {
  return py::array_t<T>({plane.height(), plane.width()}, plane.data());
}

// A view that keeps `owner` alive.
template <class T, class Owner>
py::array_t<T> to_view(const Plane<T>& plane, std::shared_ptr<Owner> owner) {
  using Holder = std::shared_ptr<Owner>;
  const py::capsule base(new Holder(std::move(owner)),
                         [](void* holder) { delete static_cast<Holder*>(holder); });
  return py::array_t<T>({plane.height(), plane.width()}, plane.data(), base);
}

template <class T>
py::array_t<T> release_to_array(Plane<T> plane) {
  const auto owner = std::make_shared<Plane<T>>(std::move(plane));
  return to_view(*owner, owner);
}

inline py::array_t<float> to_array(const Tensor& tensor) {
  return py::array_t<float>({tensor.height(), tensor.width(), tensor.channels()}, tensor.data());
}

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(values.size(), values.data());
}

// For reading only, while the array lives.
template <class T>
Plane<T> to_plane(const Packed<T>& array) {
  require(array.ndim() == 2 && array.size() > 0 && array.size() < (int64_t{1} << 31),
          "expected a non-empty 2-D array");
  return Plane<T>::borrowed(const_cast<T*>(array.data()), array.shape(1), array.shape(0));
}

// Three planes of one size.
inline Planes<uint8_t> to_planes(const std::array<Packed<uint8_t>, 3>& arrays, const Box& bounds) {
  Planes<uint8_t> planes{to_plane(arrays[0]), to_plane(arrays[1]), to_plane(arrays[2])};
  for (const auto& plane : planes) require(plane.bounds() == bounds, "the planes must have the same shape");
  return planes;
}

inline py::dict to_dict(const Taps& taps) {
  py::dict arrays;
  for (const Taps::Array& tap : taps.arrays()) {
    const auto to_numpy = [&](const auto& values) { return py::array(tap.shape, values.data()); };
    const py::array array = std::visit(to_numpy, tap.values);
    if (tap.in_list) {
      arrays.attr("setdefault")(tap.name, py::list()).attr("append")(array);
    } else {
      arrays[tap.name.c_str()] = array;
    }
  }
  return arrays;
}

// From what `pgmcore.models.weights.core_networks` returns.
inline Network to_network(const py::dict& networks, const char* name) {
  if (!networks.contains(name))
    throw py::value_error(std::string("the weights have no network named ") + name);
  const auto [steps, weights, biases, eight_bits] =
      networks[name].cast<std::tuple<Packed<int32_t>, Packed<float>, Packed<float>, bool>>();
  require(steps.ndim() == 2 && steps.shape(1) * sizeof(int32_t) == sizeof(Step),
          "steps must have shape (n, 8)");
  return {{reinterpret_cast<const Step*>(steps.data()), size_t(steps.shape(0))},
          {weights.data(), size_t(weights.size())},
          {biases.data(), size_t(biases.size())},
          eight_bits};
}

}  // namespace pgm
