#pragma once

#include "kernels/marginals.h"

namespace pgm {

// The solver "lbp": sum-product belief propagation, exact on trees, for
//   p(x) proportional to the product of u_i(x_i)^lambda over nodes and of psi_ij(x_i, x_j) over edges.
// psi is the edge's 2 x 2 block. Whatever the block lacks of summing to one (Eq. 14) is shared evenly among
// its four values, so an edge without repulsion is a soft tie and a dropped edge is none. Loops are ignored.
// A step visits each node once, in alternating order; the solver stops once every message, as a probability,
// has moved by less than tol. Throws std::invalid_argument unless the weights are symmetric.
void belief_propagation(const MarginalProblem& problem, const SolverOptions& options);

}  // namespace pgm
