// The jobs of cpp/kernels/, and the steps in them that have a loop of their own on the GPU.
#include "cuda/team.cuh"
#include "kernels/marginals_jobs.h"
#include "kernels/pairwise_jobs.h"

namespace pgm::cuda {

PGM_STEPS void weigh_entries(GpuTeam& team, WeightProblem p, const float* divergence, float rate) {
  team.each(p.graph.entries(), [=](int e) {
    const auto weights =
        edge_weights(divergence[e] * rate, float(p.kept[e]), [](float x) { return expf(x); });
    p.same[e] = weights.same;
    if (p.differ) p.differ[e] = weights.differ;
  });
}

// "pgm" and "power": a thread for each node, and one barrier for each step.
PGM_STEPS void solve_per_node(GpuTeam& team, SolveJob job) {
  const MarginalProblem p = job.problem;
  const SolverOptions options = job.options;
  float *spins = job.spins, *next = spins + p.graph.nodes;
  team.each(p.graph.nodes,
            [=](int i) { spins[i] = clamp_of(p, i) ? clamp_of(p, i) : 2 * p.probability[i] - 1; });
  for (int step = 0; step < options.max_steps; ++step) {
    const uint32_t moved = team.max(p.graph.nodes, [=](int i) {
      const float clamp = clamp_of(p, i);
      NodeTerms<float> terms = unary_terms(p.unary[i], clamp, options.unary_weight);
      float foreground = 0, background = 0;
      for (int e = p.graph.row_start[i], end = clamp ? 0 : p.graph.row_start[i + 1]; e < end; ++e) {
        const Block<float> block = p.block(e);
        const float other = spins[p.graph.neighbour[e]];
        terms.foreground_base += block.ff + block.fb, foreground += (block.ff - block.fb) * other;
        terms.background_base += block.bb + block.bf, background += (block.bb - block.bf) * other;
      }
      const float after = next[i] =
          next_spin(terms, spins[i], foreground, background, options.solver == Solver::pgm);
      return float_bits(fabsf(after - spins[i]));
    });
    float* previous = spins;
    spins = next, next = previous;
    if (bits_float(moved) < 2 * options.tol) break;
  }
  team.each(p.graph.nodes, [=](int i) { p.probability[i] = (1 + spins[i]) / 2; });
}

#define PGM_RECORD_JOBS(kFixed, T)      \
  PGM_GPU_JOB(PrepareJob<kFixed, T>);   \
  PGM_GPU_JOB(NeighbourJob<kFixed, T>); \
  PGM_GPU_JOB(BandwidthJob<kFixed, T>);
PGM_EACH_RECORD_TYPE(PGM_RECORD_JOBS)
#define PGM_MATRIX_JOB(Matrix) PGM_GPU_JOB(MatrixJob<Matrix>);
PGM_EACH_MATRIX_TYPE(PGM_MATRIX_JOB)
PGM_GPU_JOB(GraphJob);
PGM_GPU_JOB(WeightJob);
PGM_GPU_JOB(ExpandJob);
PGM_GPU_JOB(SolveJob);

}  // namespace pgm::cuda
