// Stretches of a row of bytes.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/box.h"

namespace pgm {

// x1 is exclusive.
struct Run {
  int y, x0, x1;

  Box box() const { return {x0, y, x1, y + 1}; }
};

// The first x from `x` to `end` at which `stops` holds, else `end`. `stops` must take both a byte and a
// vector of bytes.
[[gnu::always_inline]] inline int find_in_row(const void* row, int x, int end, const auto& stops) {
  using Bytes = int8_t __attribute__((vector_size(16)));
  const auto* bytes = static_cast<const int8_t*>(row);
  for (Bytes low, high; x + 32 <= end; x += 32) {
    std::memcpy(&low, bytes + x, 16);
    std::memcpy(&high, bytes + x + 16, 16);
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(stops(low) | stops(high));
    if (words[0] | words[1]) break;
  }
  while (x < end && !stops(bytes[x])) ++x;
  return x;
}

}  // namespace pgm
