// A graph repacked for the CPU solvers: slices of kLanes nodes, each with its entries side by side and padded
// to its longest row, so that a step has a node in every lane. For *.simd.cpp files only.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "kernels/lanes.h"
#include "kernels/marginals.h"
#include "kernels/scratch.h"
#include "kernels/team.h"

namespace pgm::PGM_LEVEL {

template <int kWeights>
class SlicedGraph {
 public:
  // One entry of each node of a slice.
  struct alignas(Vec) Column {
    uint32_t neighbour[kLanes];
    float weight[kWeights][kLanes];
  };

  SlicedGraph(const MarginalProblem& problem, Scratch& scratch)
      : problem_(problem),
        slices_((problem.graph.nodes + kLanes - 1) / kLanes),
        columns_(scratch.take<std::span<Column>>(slices_)) {
    int64_t room = 0;
    int* widths = scratch.take<int>(slices_);
    for (int slice = 0; slice < slices_; ++slice) {
      const int32_t* start = problem.graph.row_start + slice * kLanes;
      int longest = 0;
      for (int lane = 0; lane < lanes(slice); ++lane)
        longest = std::max(longest, start[lane + 1] - start[lane]);
      room += widths[slice] = longest;
    }
    Column* free = scratch.take<Column>(room);
    for (int slice = 0; slice < slices_; free += widths[slice++])
      columns_[slice] = {free, size_t(widths[slice])};
  }

  int slices() const { return slices_; }
  int slices_in_task() const { return 4096 / kLanes; }
  int lanes(int slice) const { return std::min(kLanes, problem_.graph.nodes - slice * kLanes); }

  // Calls visit(neighbours, weights) for each column.
  template <class Visit>
  void each_column(int slice, const Visit& visit) const {
    for (const Column& column : columns_[slice]) visit(column.neighbour, column.weight);
  }

  // Fills a slice from weigh(lane, block), an array of kWeights. Entries of all zeros are left out, as are
  // the rows of the lanes where `skip` is not zero.
  template <class Weigh>
  void pack(int slice, Vec skip, const Weigh& weigh) const {
    Column* columns = columns_[slice].data();
    const MarginalProblem problem = problem_;
    const Graph& graph = problem.graph;
    const int first = slice * kLanes;
    Column padding{};
    std::fill_n(padding.neighbour, kLanes, first);
    std::ranges::fill(columns_[slice], padding);
    int width = 0;
    for (int lane = 0; lane < lanes(slice); ++lane) {
      if (skip[lane]) continue;
      int used = 0;
      for (int e = graph.row_start[first + lane], end = graph.row_start[first + lane + 1]; e < end; ++e) {
        const std::array<float, kWeights> weights = weigh(lane, problem.block(e));
        uint32_t any = 0;
        columns[used].neighbour[lane] = graph.neighbour[e];
        for (int k = 0; k < kWeights; ++k) any |= float_bits(columns[used].weight[k][lane] = weights[k]);
        used += any != 0;
      }
      width = std::max(width, used);
    }
    columns_[slice] = {columns, size_t(width)};
  }

 private:
  MarginalProblem problem_;
  int slices_;
  std::span<Column>* columns_;
};

}  // namespace pgm::PGM_LEVEL
