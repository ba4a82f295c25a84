#include "image/look_up.h"

#include "core/pool.h"

namespace pgm {

void look_up_bytes(const float* table, const Plane<uint8_t>& bytes, float* out, ptrdiff_t stride,
                   int threads) {
  for_rows(bytes.width(), bytes.height(), threads, [&](int y) {
    float* row = reinterpret_cast<float*>(reinterpret_cast<char*>(out) + y * stride);
    std::transform(bytes[y], bytes[y] + bytes.width(), row, [table](uint8_t byte) { return table[byte]; });
  });
}

}  // namespace pgm
