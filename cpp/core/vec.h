// Float vectors of the level's native width. For *.simd.cpp files only.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

namespace pgm::PGM_LEVEL {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));

using ByteVec = int8_t __attribute__((vector_size(4 * kLanes)));

// For rows that seldom fill more than eight lanes.
inline constexpr int kShortLanes = kLanes < 8 ? kLanes : 8;
using ShortVec = float __attribute__((vector_size(4 * kShortLanes)));
using ShortIntVec = int32_t __attribute__((vector_size(4 * kShortLanes)));

template <class Vector>
inline constexpr int kLanesIn = sizeof(Vector) / sizeof(Vector{}[0]);

inline Vec splat(float value) { return value - Vec{}; }

template <class Vector = Vec>
inline Vector load(const void* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// The vector of value_of(lane).
template <class Vector = Vec, class ValueOf>
[[gnu::always_inline]] inline Vector from_lanes(const ValueOf& value_of) {
  return [&]<size_t... kLane>(std::index_sequence<kLane...>) __attribute__((always_inline)) {
    return Vector{value_of(kLane)...};
  }(std::make_index_sequence<kLanesIn<Vector>>());
}

// The next kLanes values of any type, as floats.
template <class T>
[[gnu::always_inline]] inline Vec widen(const T* from) {
  if constexpr (std::is_same_v<T, float>)
    return load(from);
  else
    return __builtin_convertvector(from_lanes<IntVec>([&](int lane) { return from[lane]; }), Vec);
}

inline void store(float* to, Vec value) { std::memcpy(to, &value, sizeof value); }

// Both give b if either is NaN. Where b is a constant, GCC would spend a comparison and a blend on the plain
// form.
#if defined(__AVX512F__)
inline Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(0xffff, a, b); }
inline Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(0xffff, a, b); }
#elif defined(__AVX2__)
inline Vec min(Vec a, Vec b) { return __builtin_ia32_minps256(a, b); }
inline Vec max(Vec a, Vec b) { return __builtin_ia32_maxps256(a, b); }
#else
inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
#endif

inline Vec clamp(Vec x, float low, float high) { return min(max(x, splat(low)), splat(high)); }
inline Vec abs(Vec x) { return std::bit_cast<Vec>(std::bit_cast<IntVec>(x) & 0x7fffffff); }

// A bit for each lane in which a comparison holds.
inline unsigned lane_bits(IntVec holds) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(std::bit_cast<__m512i>(holds));
#elif defined(__AVX2__)
  return __builtin_ia32_movmskps256(std::bit_cast<Vec>(holds));
#else
  return (holds[0] & 1) | (holds[1] & 2) | (holds[2] & 4) | (holds[3] & 8);
#endif
}

// Within each span of lanes, takes groups from the lower or upper halves of a and b in turn.
template <int kGroup, int kSpan, int kHalf, class Vector, int... kLane>
[[gnu::always_inline]] inline Vector zip(Vector a, Vector b, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(
      a, b,
      (kLane / kSpan * kSpan + kHalf * kSpan / 2 + kLane % kSpan / (2 * kGroup) * kGroup + kLane % kGroup +
       kLane / kGroup % 2 * kLanesIn<Vector>)...);
}

// Transposes the groups of lanes within each span, among rows that are kGroup apart.
template <int kGroup, int kSpan, class Vector>
[[gnu::always_inline]] inline void transpose_groups(Vector* rows) {
  constexpr int kRows = kSpan / kGroup;
  constexpr auto kEach = std::make_integer_sequence<int, kLanesIn<Vector>>();
#pragma GCC unroll 2
  for (int round = 1; round < kRows; round *= 2) {
    Vector zipped[kRows];
#pragma GCC unroll 2
    for (int i = 0; i < kRows / 2; ++i) {
      const Vector a = rows[i * kGroup];
      const Vector b = rows[(i + kRows / 2) * kGroup];
      zipped[2 * i] = zip<kGroup, kSpan, 0>(a, b, kEach);
      zipped[2 * i + 1] = zip<kGroup, kSpan, 1>(a, b, kEach);
    }
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) rows[i * kGroup] = zipped[i];
  }
}

// Of the square of values that starts at `rows`. Shuffles within four lanes are the cheap ones.
template <class Vector>
[[gnu::always_inline]] inline void transpose(Vector* rows) {
#pragma GCC unroll 4
  for (int i = 0; i < kLanesIn<Vector>; i += 4) transpose_groups<1, 4>(rows + i);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) transpose_groups<4, kLanesIn<Vector>>(rows + i);
}

// Relative error under 4e-7 for x in [-87, 88], to which the argument is clamped.
inline Vec exp(Vec x) {
  constexpr float kRound = 12582912.f;  // 1.5 * 2^23: adding it leaves the nearest integer in the low bits
  x = clamp(x, -87.f, 88.f);
  const Vec shifted = x * 1.44269504f + kRound;
  const Vec power = shifted - kRound;
  const Vec r = x - power * 0.693359375f + power * 2.12194440e-4f;  // ln 2 in two parts
  const Vec series =
      1.f + r * (1.f + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
  return series * std::bit_cast<Vec>((std::bit_cast<IntVec>(shifted) + 127) << 23);
}

}  // namespace pgm::PGM_LEVEL
