// The choice of similar neighbours, and the weights of Eq. 9, 12 and 14.
#pragma once

#include "core/compare.h"
#include "kernels/team.h"

namespace pgm {

// Orders a node's entries by divergence, then by neighbour. Never zero.
PGM_FORMULA uint64_t similarity_key(float divergence, int32_t neighbour) {
  return uint64_t(float_bits(divergence) & 0x7fffffff) << 32 | uint32_t(neighbour + 1);
}

// A key that exactly the `wanted` smallest of a row's keys do not exceed.
PGM_FORMULA uint64_t cutoff_key(const float* divergence, const int32_t* neighbour, int degree, int wanted) {
  constexpr uint64_t kAll = ~uint64_t(0);
  if (degree <= wanted) return kAll;
  uint64_t cutoff = 0;
  if (wanted < 64) {
    for (int taken = 0; taken < wanted; ++taken) {
      uint64_t nearest = kAll;  // keys up to the cutoff wrap round to the top
      for (int k = 0; k < degree; ++k)
        nearest = smaller(nearest, similarity_key(divergence[k], neighbour[k]) - cutoff - 1);
      cutoff += nearest + 1;
    }
    return cutoff;
  }
  for (uint64_t bit = uint64_t(1) << 62; bit; bit >>= 1) {
    int within = 0;
    for (int k = 0; k < degree; ++k) within += similarity_key(divergence[k], neighbour[k]) <= (cutoff | bit);
    if (within <= wanted) cutoff |= bit;
  }
  return cutoff;
}

PGM_FORMULA float decay_rate(float bandwidth) { return 1 / (bandwidth > 1e-37f ? bandwidth : 1e-37f); }

template <class Value>
struct EdgeWeights {
  Value same, differ;
};

// `kept` is 0 or 1. Weights under exp(-60) become zero, since subnormal numbers would slow the solver.
template <class Value, class Exp>
PGM_FORMULA EdgeWeights<Value> edge_weights(Value scaled_divergence, Value kept, Exp exp) {
  const Value half = kept * 0.5f, similarity = scaled_divergence < 60.f ? exp(-scaled_divergence) : Value{};
  return {half * similarity, half - half * similarity};
}

}  // namespace pgm
