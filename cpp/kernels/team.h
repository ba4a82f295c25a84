// The graph kernels are written once, as jobs: structs of pointers whose operator()(team) takes a series of
// steps. A team is the thread pool (cpu_team.h), or a CUDA block or grid (cuda/team.cuh). On a GPU every
// thread runs the whole job, so all must take the same branches between steps. A step has finished, and its
// writes are visible, before the next starts. The steps are:
//   each(n, f)          calls f(0) ... f(n - 1) in any order
//   scatter(n, f)       the same, where f calls team.increment(counter), which returns the old count
//   max(n, f), sum(n, f)  the same, and combine the uint32 results
//   scan(counts, n)     replaces n counts by the n + 1 offsets that they add up to
// A job's size() is its number of elements, which decides how many GPU threads it gets.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/portable.h"

namespace pgm {

// What a job found wrong with its input. Each job has its own codes; zero is no fault.
struct Fault {
  int32_t code = 0, index = 0;
};

// Floats that are not negative order as their bits do.
PGM_FORMULA uint32_t float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

PGM_FORMULA float bits_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class Team, class T>
PGM_STEPS void publish(Team& team, T* to, T value) {
  team.each(1, [=](int) { *to = value; });
}

// Whether is_bad holds for any index below `count`; if so, `fault` gets the first.
template <class Team, class Test>
PGM_STEPS bool find_fault(Team& team, int count, int32_t code, Fault* fault, Test is_bad) {
  if (!team.sum(count, [=](int i) { return uint32_t(is_bad(i)); })) return false;  // this pass vectorises
  const uint32_t from_end = team.max(count, [=](int i) { return is_bad(i) ? uint32_t(count - i) : 0u; });
  publish(team, fault, Fault{code, count - int32_t(from_end)});
  return true;
}

// The value with `rank` others below it, among floats that are not negative, found a bit at a time.
template <class Team>
PGM_STEPS float select_rank(Team& team, const float* values, int count, uint32_t rank) {
  uint32_t found = 0;
  for (uint32_t bit = 1u << 30; bit; bit >>= 1) {
    const float trial = bits_float(found | bit);
    const uint32_t below = team.sum(count, [=](int i) { return uint32_t(!(values[i] >= trial)); });
    if (below <= rank) found |= bit;
  }
  return bits_float(found);
}

}  // namespace pgm
