// The solvers on P + lambda^2 C (Eq. 15-16).
//
// With p the foreground probabilities, u the unary ones and L = unary_weight, one product with the matrix is
//   F[i] = sum over entries (i, j) of (same * p[j] + differ * (1 - p[j])) + L^2 * u[i]^2 * p[i]
//   B[i] = sum over entries (i, j) of (same * (1 - p[j]) + differ * p[j]) + L^2 * (1 - u[i])^2 * (1 - p[i])
// and a step updates all nodes at once:
//   power: p[i] <- F[i] / (F[i] + B[i])
//   pgm:   p[i] <- p[i] * F[i] / (p[i] * F[i] + (1 - p[i]) * B[i])
//   sgm:   the unnormalised (F, B) is the next vector, which tends to the leading eigenvector
// Where the denominator is zero, p[i] <- u[i]. Clamped nodes hold p = 1 or 0 from the start. A solver stops
// after max_steps steps, or after the first step in which every p[i] moved by less than tol.
#pragma once

#include <span>
#include <string_view>

#include "core/graph.h"
#include "kernels/device.h"
#include "maths/marginals.h"

namespace pgm {

// lbp and the two max-flow solvers always run on the CPU. maxflow_printed takes Eq. 22 literally. What they
// compute is stated in belief_propagation.h and minimum_cut.h; they ignore the start.
enum class Solver { pgm, power, sgm, lbp, maxflow, maxflow_printed };

// Throws std::invalid_argument, listing the names, for an unknown one.
Solver solver_named(std::string_view name);

struct SolverOptions {
  Solver solver = Solver::pgm;
  float unary_weight = 1;  // lambda
  int max_steps = 100;
  float tol = 1e-4f;

  bool operator==(const SolverOptions&) const = default;
};

struct MarginalProblem {
  Graph graph;
  const float* same = nullptr;    // for each entry, not negative
  const float* differ = nullptr;  // for each entry, or null for zeros
  const float* unary = nullptr;   // for each node: the foreground probability
  const int8_t* clamp = nullptr;  // for each node: +1 foreground, -1 background, 0 free; or null
  float* probability = nullptr;   // for each node: the start, then the result
  // If not null, these stand for `same` and `differ` in B[i], as Eq. 20 needs.
  const float* same_background = nullptr;
  const float* differ_background = nullptr;

  PGM_FORMULA Block<float> block(int32_t entry) const {
    const float ff = same[entry], fb = differ ? differ[entry] : 0;
    return {ff, fb, differ_background ? differ_background[entry] : fb,
            same_background ? same_background[entry] : ff};
  }
};

void marginals(std::span<const MarginalProblem> problems, const SolverOptions& options,
               Device device = Device::cpu, int threads = 1);

// A 2n x 2n matrix laid out as Eq. 15, in CSR form. Indices need not be sorted, and repeats add up.
template <class Index>
struct SparseMatrix {
  int32_t value_count;
  const float* values;
  const Index *columns, *row_start;
};

struct DenseMatrix {
  int32_t value_count;
  const float* values;
};

struct NodeArrays {
  int32_t count, unary_columns;
  const float* unary;  // (count, 1): the foreground probability; or (count, 2), each row taken as a ratio
  float* marginals;    // out: (count, 2)
};

inline constexpr int kMaxNodes = 1 << 29, kMaxStoredValues = INT32_MAX - 1;
inline constexpr float kMaxWeight = 1e12f, kMaxUnaryWeight = 1e6f;  // no sum of these overflows

// Checks its arrays, which are on the target, and solves from the unary probabilities.
template <class Matrix>
void marginals(const Matrix& matrix, const NodeArrays& nodes, const SolverOptions& options,
               const Target& target);

}  // namespace pgm
