// The result's one byte a pixel: 16 times the log-odds of foreground. The object is where it is positive.
#pragma once

#include <cmath>

#include "core/plane.h"

namespace pgm {

using Logits = Plane<int8_t>;

inline constexpr float kLogitScale = 16;
// Only pixels that the prompt decides get +-kCertain. All others stay within +-kConfident.
inline constexpr int8_t kCertain = 127;
inline constexpr int8_t kConfident = 126;

// Rounds a logit that is already multiplied by kLogitScale. NaN becomes background.
[[gnu::always_inline]] inline int8_t quantise(float value) {
  const float clamped = value > -kConfident ? (value < kConfident ? value : kConfident) : -kConfident;
  return static_cast<int8_t>(static_cast<int>(clamped + 128.5f) - 128);
}

inline float log_odds(float probability) {
  return std::log((probability + 1e-4f) / (1 - probability + 1e-4f));
}

}  // namespace pgm
