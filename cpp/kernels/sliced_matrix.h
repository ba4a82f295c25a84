// What sliced_graph.h does, for a matrix that is mostly filled. Column j of a slice holds the blocks of its
// nodes with node j, so it needs no indices. For *.simd.cpp files only.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/lanes.h"
#include "kernels/matrix_blocks.h"
#include "kernels/scratch.h"

namespace pgm::PGM_LEVEL {

// Stands for an array of neighbours that are all the same.
struct SameNeighbour {
  int node;

  SameNeighbour operator+(int) const { return *this; }
};

template <int kWeights>
class SlicedMatrix {
 public:
  SlicedMatrix(DenseMatrix matrix, int nodes, Scratch& scratch)
      : matrix_(matrix), nodes_(nodes), columns_(scratch.take<Column>(int64_t{slices()} * nodes)) {}

  int slices() const { return (nodes_ + kLanes - 1) / kLanes; }
  int slices_in_task() const { return 1 + (1 << 17) / (kLanes * nodes_); }
  int lanes(int slice) const { return std::min(kLanes, nodes_ - slice * kLanes); }

  template <class Visit>
  void each_column(int slice, const Visit& visit) const {
    const Column* columns = columns_ + int64_t{slice} * nodes_;
    for (int j = 0; j < nodes_; ++j) visit(SameNeighbour{j}, columns[j].weight);
  }

  // A matrix comes without clamps, so no row is skipped.
  template <class Weigh>
  void pack(int slice, Vec, const Weigh& weigh) const {
    Column* columns = columns_ + int64_t{slice} * nodes_;
    const int used = lanes(slice);
    if (used < kLanes) std::fill_n(columns, nodes_, Column{});
    for (int j = 0; j < nodes_; ++j) {
      for (int lane = 0; lane < used; ++lane) {
        const std::array<float, kWeights> weights =
            weigh(lane, block_at(matrix_, nodes_, slice * kLanes + lane, j));
        for (int k = 0; k < kWeights; ++k) columns[j].weight[k][lane] = weights[k];
      }
    }
  }

 private:
  struct alignas(Vec) Column {
    float weight[kWeights][kLanes];
  };

  DenseMatrix matrix_;
  int nodes_;
  Column* columns_;
};

}  // namespace pgm::PGM_LEVEL
