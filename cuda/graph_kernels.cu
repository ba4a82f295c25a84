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
PGM_STEPS void iterate_spins(GpuTeam& team, SolveJob job) {
  const MarginalProblem p = job.problem;
  const SolverOptions options = job.options;
  float *spins = job.spins, *next = spins + p.graph.nodes;
  team.each(p.graph.nodes,
            [=](int i) { spins[i] = 2 * unless_clamped(p.probability[i], clamp_of(p, i)) - 1; });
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

// "sgm": two barriers for each step, as it needs the vector's largest entry too.
PGM_STEPS void iterate_masses(GpuTeam& team, SolveJob job) {
  const MarginalProblem p = job.problem;
  const SolverOptions options = job.options;
  const int nodes = p.graph.nodes;
  team.each(nodes, [=](int i) {
    const float start = p.probability[i] = unless_clamped(p.probability[i], clamp_of(p, i));
    job.mass[i] = {start, 1. - start};
  });
  double scale = 1;
  for (int step = 0; step < options.max_steps; ++step) {
    const LabelMass<double>* now = job.mass + step % 2 * nodes;
    LabelMass<double>* next = job.mass + (1 - step % 2) * nodes;
    scale = rescaling(bits_float(team.max(nodes, [=](int i) {
      const NodeTerms<float> terms = unary_terms(p.unary[i], 0.f, options.unary_weight);
      LabelMass<double> sum{terms.foreground_own * now[i].foreground,
                            terms.background_own * now[i].background};
      for (int e = p.graph.row_start[i], end = p.graph.row_start[i + 1]; e < end; ++e)
        sum.add(p.block(e), now[p.graph.neighbour[e]]);
      next[i] = sum.allowed(clamp_of(p, i), scale);
      return float_bits(fabsf(float(next[i].total())));
    })));
    const uint32_t moved = team.max(nodes, [=](int i) {
      const float before = p.probability[i];
      p.probability[i] = next[i].probability(unless_clamped(p.unary[i], clamp_of(p, i)));
      return float_bits(fabsf(p.probability[i] - before));
    });
    if (bits_float(moved) < options.tol) break;
  }
}

PGM_STEPS void solve(GpuTeam& team, SolveJob job) {
  job.options.solver == Solver::sgm ? iterate_masses(team, job) : iterate_spins(team, job);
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
