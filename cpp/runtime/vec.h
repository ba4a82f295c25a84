// Float vectors of the level's native width. For *.simd.cpp files only.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace pgm::PGM_LEVEL {

#ifdef __AVX2__
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return value - Vec{}; }

inline Vec load(const float* from) {
  Vec value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline void store(float* to, Vec value) { std::memcpy(to, &value, sizeof value); }

inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec clamp(Vec x, float low, float high) { return min(max(x, splat(low)), splat(high)); }
inline Vec abs(Vec x) { return std::bit_cast<Vec>(std::bit_cast<IntVec>(x) & 0x7fffffff); }

inline float sum(Vec x) {
  float total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += x[lane];
  return total;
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

inline Vec sigmoid(Vec x) { return 1.f / (1.f + exp(-x)); }

}  // namespace pgm::PGM_LEVEL
