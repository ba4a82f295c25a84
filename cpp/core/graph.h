#pragma once

#include <cstdint>

#include "core/portable.h"

namespace pgm {

// A view of a graph as symmetric CSR: node i has the entries row_start[i] ... row_start[i + 1] - 1, and an
// edge has one entry at each end. Rows need not be sorted, but hold no neighbour twice.
struct Graph {
  int32_t nodes = 0;
  const int32_t* row_start = nullptr;  // nodes + 1
  const int32_t* neighbour = nullptr;  // one for each entry

  PGM_FORMULA int32_t entries() const { return nodes ? row_start[nodes] : 0; }

  // Names the arrays to a Transfer.
  template <class List>
  void arrays(List& list) {
    list.in(neighbour, entries());
    list.in(row_start, nodes ? nodes + 1 : 0);
  }
};

}  // namespace pgm
