#pragma once

#include "core/plane.h"

namespace pgm {

// out[y][x] = table[bytes[y][x]], with `stride` bytes from row to row of `out`.
void look_up_bytes(const float* table, const Plane<uint8_t>& bytes, float* out, ptrdiff_t stride,
                   int threads);

}  // namespace pgm
