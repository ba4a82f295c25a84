// Comparisons that read the same for scalars and SIMD vectors.
#pragma once

#include "core/portable.h"

namespace pgm {

template <class Value>
PGM_FORMULA Value smaller(Value a, Value b) {
  return a < b ? a : b;
}

template <class Value>
PGM_FORMULA Value larger(Value a, Value b) {
  return a > b ? a : b;
}

template <class Value>
PGM_FORMULA Value magnitude(Value x) {
  return larger(x, -x);
}

// NaN stays NaN.
template <class Value>
PGM_FORMULA Value positive_part(Value x) {
  return Value{} > x ? Value{} : x;
}

}  // namespace pgm
