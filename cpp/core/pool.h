// The one parallel loop of the CPU code, over a lazy pool that survives fork().
#pragma once

#include <algorithm>
#include <cstdint>

namespace pgm {

void run_parallel(int64_t count, int threads, void (*task)(const void*, int64_t), const void* context);

// Calls body(0) ... body(count - 1) on at most `threads` threads, the caller's among them, and rethrows
// the first exception. A call made while the pool is busy, as from inside a body, runs on its own thread.
// Results must not depend on which thread takes an index. A round trip costs about 12 us.
template <class Body>
void parallel_for(int64_t count, int threads, const Body& body) {
  if (threads <= 1 || count <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  const auto task = [](const void* context, int64_t index) { (*static_cast<const Body*>(context))(index); };
  run_parallel(count, threads, task, &body);
}

// Calls body(top, bottom) for strips of rows large enough to repay a thread.
template <class Body>
void for_strips(int width, int height, int threads, const Body& body) {
  const int strip = std::max(1, (1 << 18) / width);
  parallel_for((height + strip - 1) / strip, threads,
               [&](int index) { body(index * strip, std::min(height, (index + 1) * strip)); });
}

template <class Body>
void for_rows(int width, int height, int threads, const Body& body) {
  for_strips(width, height, threads, [&](int top, int bottom) {
    for (int y = top; y < bottom; ++y) body(y);
  });
}

}  // namespace pgm
