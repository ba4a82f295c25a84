// Reads a 2n x 2n matrix as 2 x 2 blocks. for_blocks calls visit(j, block) for each block of a node's two
// rows that is not all zero. Unsorted rows may give a block in several parts.
#pragma once

#include "kernels/marginals.h"

namespace pgm {

template <class Visit>
PGM_STEPS void visit_unless_zero(int32_t j, Block<float> block, const Visit& visit) {
  if (block.ff + block.fb + block.bf + block.bb > 0) visit(j, block);
}

template <class Index, class Visit>
PGM_STEPS void for_blocks(SparseMatrix<Index> matrix, int, int node, const Visit& visit) {
  const Index* columns = matrix.columns;
  const float* values = matrix.values;
  const int upper_end = matrix.row_start[2 * node + 1], lower_end = matrix.row_start[2 * node + 2];
  int upper = matrix.row_start[2 * node], lower = upper_end;
  // Whole blocks in order, as pairwise_matrix writes them, need no merging.
  for (; upper + 1 < upper_end && lower + 1 < lower_end; upper += 2, lower += 2) {
    const Index even = columns[upper] & ~Index(1);
    if ((columns[upper] ^ even) | (columns[lower] ^ even) | (columns[upper + 1] ^ (even + 1)) |
        (columns[lower + 1] ^ (even + 1)))
      break;
    visit_unless_zero(even >> 1, {values[upper], values[upper + 1], values[lower], values[lower + 1]}, visit);
  }
  while (upper < upper_end || lower < lower_end) {
    const Index j = smaller<Index>(upper < upper_end ? columns[upper] >> 1 : kMaxNodes,
                                   lower < lower_end ? columns[lower] >> 1 : kMaxNodes);
    Block<float> block{};
    for (; upper < upper_end && columns[upper] >> 1 == j; ++upper) {
      if (columns[upper] & 1)
        block.fb += values[upper];
      else
        block.ff += values[upper];
    }
    for (; lower < lower_end && columns[lower] >> 1 == j; ++lower) {
      if (columns[lower] & 1)
        block.bb += values[lower];
      else
        block.bf += values[lower];
    }
    visit_unless_zero(j, block, visit);
  }
}

PGM_FORMULA Block<float> block_at(DenseMatrix matrix, int64_t nodes, int64_t i, int64_t j) {
  const float* upper = matrix.values + 4 * nodes * i + 2 * j;
  const float* lower = upper + 2 * nodes;
  return {upper[0], upper[1], lower[0], lower[1]};
}

template <class Visit>
PGM_STEPS void for_blocks(DenseMatrix matrix, int nodes, int node, const Visit& visit) {
  for (int j = 0; j < nodes; ++j) visit_unless_zero(j, block_at(matrix, nodes, node, j), visit);
}

}  // namespace pgm
