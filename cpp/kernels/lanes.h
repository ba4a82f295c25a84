// Vectors of float or double, and loops over arrays of any length. For *.simd.cpp files only.
#pragma once

#include <type_traits>

#include "core/vec.h"

namespace pgm::PGM_LEVEL {

using DoubleVec = double __attribute__((vector_size(sizeof(Vec))));

template <class T>
using VecOf = std::conditional_t<std::is_same_v<T, float>, Vec, DoubleVec>;

template <class T>
inline constexpr int kLanesOf = sizeof(Vec) / sizeof(T);

// Loads `count` values, and zeros after them.
template <class T>
[[gnu::always_inline]] inline VecOf<T> load_first(const T* from, int count) {
  VecOf<T> value{};
  if (count == kLanesOf<T>) {
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  for (int lane = 0; lane < kLanesOf<T>; ++lane) value[lane] = lane < count ? from[lane] : 0;
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store_first(T* to, VecOf<T> value, int count) {
  if (count == kLanesOf<T>) {
    std::memcpy(to, &value, sizeof value);
    return;
  }
  for (int lane = 0; lane < kLanesOf<T>; ++lane)
    if (lane < count) to[lane] = value[lane];
}

[[gnu::always_inline]] inline Vec load_bytes(const uint8_t* from, int count) {
  IntVec value;
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = lane < count ? from[lane] : 0;
  return __builtin_convertvector(value, Vec);
}

// Calls body(offset, count) for each vector of an array. `count` is a constant in all calls but the last.
template <class T, class Body>
[[gnu::always_inline]] inline void for_lanes(int64_t length, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanesOf<T> <= length; offset += kLanesOf<T>)
    body(offset, std::integral_constant<int, kLanesOf<T>>{});
  if (offset < length) body(offset, int(length - offset));
}

}  // namespace pgm::PGM_LEVEL
