#pragma once

#include "kernels/marginals.h"
#include "kernels/matrix_blocks.h"
#include "kernels/team.h"

namespace pgm {

PGM_FORMULA float clamp_of(const MarginalProblem& problem, int node) {
  return problem.clamp ? float((problem.clamp[node] > 0) - (problem.clamp[node] < 0)) : 0.f;
}

struct SolveJob {
  MarginalProblem problem;
  SolverOptions options;
  LabelMass<double>* mass;  // work, on a GPU: two vectors for "sgm"
  float* spins;             // work, on a GPU: two vectors for the others

  int64_t size() const { return problem.graph.nodes; }

  template <class List>
  void arrays(List& list) {
    problem.graph.arrays(list);
    for (const float** weights :
         {&problem.same, &problem.differ, &problem.same_background, &problem.differ_background})
      list.in(*weights, problem.graph.entries());
    list.in(problem.unary, size());
    list.in(problem.clamp, size());
    list.in_out(problem.probability, size());
    work_arrays(list);
  }

  template <class List>
  void work_arrays(List& list) {
    options.solver == Solver::sgm ? list.work(mass, 2 * size()) : list.work(spins, 2 * size());
  }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    solve(team, *this);  // each device has its own loops
  }
};

// Returns whether it solved a MatrixJob without a graph. The CPU has an overload for dense matrices.
template <class Team, class Job>
PGM_STEPS bool solve_as_matrix(Team&, const Job&) {
  return false;
}

// Checks a 2n x 2n matrix and the unary terms, turns them into a MarginalProblem, and solves it.
template <class Matrix>
struct MatrixJob {
  enum Code { kRowStart = 1, kColumn, kValue, kUnary };

  Matrix matrix;
  NodeArrays nodes;
  SolveJob solver;                 // the arrays of its problem are filled in here
  int32_t *row_start, *neighbour;  // work
  Block<float*> weights;           // work
  float* unary;                    // work
  Fault* fault;

  int64_t size() const { return nodes.count + matrix.value_count / 64; }

  template <class Team, class Index>
  PGM_STEPS bool misshapen(Team& team, SparseMatrix<Index> m) const {
    const int rows = 2 * nodes.count;
    const auto bad_row = [=](int r) {
      return (m.row_start[r] < 0) | (m.row_start[r] > m.row_start[r + 1]) |
             (m.row_start[r + 1] > m.value_count);
    };
    const auto bad_column = [=](int k) { return (m.columns[k] < 0) | (m.columns[k] >= rows); };
    return find_fault(team, rows, kRowStart, fault, bad_row) ||
           find_fault(team, m.value_count, kColumn, fault, bad_column);
  }

  template <class Team>
  PGM_STEPS bool misshapen(Team&, DenseMatrix) const {
    return false;
  }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const auto bad_value = [*this](int k) {
      return !(matrix.values[k] >= 0) | !(matrix.values[k] <= kMaxWeight);
    };
    const auto bad_unary = [*this](int i) {
      const float* row = nodes.unary + i * nodes.unary_columns;
      const float foreground = row[0], background = nodes.unary_columns == 2 ? row[1] : 1 - foreground;
      unary[i] = nodes.unary_columns == 2 ? foreground / (foreground + background) : foreground;
      solver.problem.probability[i] = unary[i];
      return !(foreground >= 0 && foreground <= 1 && background >= 0 && background <= 1 &&
               foreground + background > 0);
    };
    publish(team, fault, Fault{});
    if (misshapen(team, matrix) || find_fault(team, matrix.value_count, kValue, fault, bad_value) ||
        find_fault(team, nodes.count, kUnary, fault, bad_unary)) {
      // Under a CUDA graph nobody reads the fault.
      return team.each(2 * nodes.count, [*this](int k) { nodes.marginals[k] = bits_float(0x7fc00000); });
    }
    if (!solve_as_matrix(team, *this)) solve_as_graph(team);
    team.each(nodes.count, [*this](int i) {
      const float foreground = solver.problem.probability[i];
      nodes.marginals[2 * i] = foreground, nodes.marginals[2 * i + 1] = 1 - foreground;
    });
  }

  template <class Team>
  PGM_STEPS void solve_as_graph(Team& team) const {
    team.each(nodes.count, [*this](int i) {
      int count = 0;
      for_blocks(matrix, nodes.count, i, [&](int32_t, Block<float>) { ++count; });
      row_start[i] = count;
    });
    team.scan(row_start, nodes.count);
    const bool labels_differ = team.max(nodes.count, [*this](int i) {
      uint32_t differ = 0;
      int e = row_start[i];
      for_blocks(matrix, nodes.count, i, [&](int32_t j, Block<float> block) {
        neighbour[e] = j, weights.ff[e] = block.ff, weights.fb[e] = block.fb;
        weights.bf[e] = block.bf, weights.bb[e++] = block.bb;
        differ |= block.depends_on_label();
      });
      return differ;
    });

    SolveJob job = solver;
    job.problem = {{nodes.count, row_start, neighbour},
                   weights.ff,
                   weights.fb,
                   unary,
                   nullptr,
                   solver.problem.probability,
                   labels_differ ? weights.bb : nullptr,
                   labels_differ ? weights.bf : nullptr};
    job(team);
  }
};

#define PGM_EACH_MATRIX_TYPE(APPLY) \
  APPLY(SparseMatrix<int32_t>) APPLY(SparseMatrix<int64_t>) APPLY(DenseMatrix)

}  // namespace pgm
