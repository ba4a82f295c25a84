// The solvers "pgm", "power" and "sgm" on the CPU. kLabels is 1 where both labels have the same weights.
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <mutex>

#include "kernels/belief_propagation.h"
#include "kernels/cpu_team.h"
#include "kernels/marginals_jobs.h"
#include "kernels/minimum_cut.h"
#include "kernels/sliced_graph.h"
#include "kernels/sliced_matrix.h"

namespace pgm::PGM_LEVEL {
namespace {

constexpr int kHalf = kLanesOf<double>;

// Calls body(begin, end) over the slices, and returns the largest result for each of its two values.
template <class Sliced, class Body>
std::array<float, 2> over_slices(const Sliced& graph, int threads, const Body& body) {
  const int slices = graph.slices();
  const int in_task = graph.slices_in_task();
  if (threads == 1 || slices < 4 * in_task) return body(0, slices);
  std::array<float, 2> largest{};
  std::mutex mutex;
  parallel_for((slices + in_task - 1) / in_task, threads, [&](int task) {
    const std::array<float, 2> own = body(task * in_task, std::min((task + 1) * in_task, slices));
    const std::lock_guard lock(mutex);
    largest = {std::max(largest[0], own[0]), std::max(largest[1], own[1])};
  });
  return largest;
}

template <class Vector>
float largest_lane(Vector values) {
  float largest = 0;
  for (int lane = 0; lane < kLanesIn<Vector>; ++lane) largest = std::max<float>(largest, values[lane]);
  return largest;
}

// A slice's inputs. Lanes past the last node are zeros, and stay certain background.
struct NodeInputs {
  Vec unary, clamp{}, start;

  NodeInputs(const MarginalProblem& problem, int first, int count)
      : unary(load_first(problem.unary + first, count)) {
    for (int lane = 0; problem.clamp && lane < count; ++lane) clamp[lane] = clamp_of(problem, first + lane);
    start = unless_clamped(load_first(problem.probability + first, count), clamp);
  }
};

Vec gather(const float* values, const uint32_t* at) {
  return from_lanes([&](int lane) { return values[at[lane]]; });
}

Vec gather(const float* values, SameNeighbour at) { return splat(values[at.node]); }

template <int kLabels, class Sliced>
void iterate_spins(const Sliced& graph, const MarginalProblem& problem, const SolverOptions& options,
                   int threads, Scratch& scratch) {
  NodeTerms<Vec>* terms = scratch.take<NodeTerms<Vec>>(graph.slices());
  float *spins = scratch.take<float>(graph.slices() * kLanes),
        *next = scratch.take<float>(graph.slices() * kLanes);
  over_slices(graph, threads, [=](int begin, int end) __attribute__((flatten)) {
    for (int slice = begin; slice < end; ++slice) {
      const NodeInputs nodes(problem, slice * kLanes, graph.lanes(slice));
      float bases[2][kLanes] = {};
      graph.pack(slice, nodes.clamp, [&](int lane, Block<float> block) {
        std::array<float, kLabels> pulls{block.ff - block.fb};
        bases[0][lane] += block.ff + block.fb;
        if constexpr (kLabels == 2) pulls[1] = block.bb - block.bf, bases[1][lane] += block.bb + block.bf;
        return pulls;
      });
      terms[slice] = unary_terms(nodes.unary, nodes.clamp, options.unary_weight);
      terms[slice].foreground_base = load(bases[0]), terms[slice].background_base = load(bases[kLabels - 1]);
      store(spins + slice * kLanes, 2 * nodes.start - 1);
    }
    return std::array<float, 2>{};
  });
  const bool reweight = options.solver == Solver::pgm;
  for (int step = 0; step < options.max_steps; ++step) {
    const float moved = over_slices(graph, threads, [=](int begin, int end) {
      Vec moved{};
      for (int slice = begin; slice < end; ++slice) {
        Vec pull[kLabels] = {};
        graph.each_column(slice, [&](auto neighbours, const auto& weights) {
          const Vec others = gather(spins, neighbours);
          for (int label = 0; label < kLabels; ++label) pull[label] += load(weights[label]) * others;
        });
        const Vec before = load(spins + slice * kLanes);
        const Vec after = next_spin(terms[slice], before, pull[0], pull[kLabels - 1], reweight);
        store(next + slice * kLanes, after);
        moved = max(moved, abs(after - before));
      }
      return std::array<float, 2>{largest_lane(moved)};
    })[0];
    std::swap(spins, next);
    if (moved < 2 * options.tol) break;
  }
  for (int i = 0; i < problem.graph.nodes; ++i) problem.probability[i] = (1 + spins[i]) / 2;
}

DoubleVec widen(const float* from) {
  return from_lanes<DoubleVec>([&](int lane) { return double{from[lane]}; });
}

LabelMass<DoubleVec> gather(const LabelMass<double>* mass, const uint32_t* at) {
#if defined(__AVX512F__)
  const auto four = [&](int k) {
    const auto two = [&](int i) {
      return _mm256_loadu2_m128d(&mass[at[i + 2]].foreground, &mass[at[i]].foreground);
    };
    return __builtin_shufflevector(two(k), two(k + 4), 0, 1, 2, 3, 4, 5, 6, 7);
  };
  const DoubleVec even = four(0), odd = four(1);
  return {__builtin_shufflevector(even, odd, 0, 8, 2, 10, 4, 12, 6, 14),
          __builtin_shufflevector(even, odd, 1, 9, 3, 11, 5, 13, 7, 15)};
#elif defined(__AVX2__)
  const DoubleVec even = _mm256_loadu2_m128d(&mass[at[2]].foreground, &mass[at[0]].foreground);
  const DoubleVec odd = _mm256_loadu2_m128d(&mass[at[3]].foreground, &mass[at[1]].foreground);
  return {_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)};
#else
  return {DoubleVec{mass[at[0]].foreground, mass[at[1]].foreground},
          DoubleVec{mass[at[0]].background, mass[at[1]].background}};
#endif
}

LabelMass<DoubleVec> gather(const LabelMass<double>* mass, SameNeighbour at) {
  return {mass[at.node].foreground - DoubleVec{}, mass[at.node].background - DoubleVec{}};
}

// The eigenvector's sums are in double precision, so each slice is two vectors wide.
template <int kLabels, class Sliced>
void iterate_masses(const Sliced& graph, const MarginalProblem& problem, const SolverOptions& options,
                    int threads, Scratch& scratch) {
  struct Nodes {
    float foreground_own[kLanes], background_own[kLanes], clamp[kLanes], fallback[kLanes];
  };
  Nodes* state = scratch.take<Nodes>(graph.slices());
  auto *mass = scratch.take<LabelMass<double>>(graph.slices() * kLanes),
       *next = scratch.take<LabelMass<double>>(graph.slices() * kLanes);
  over_slices(graph, threads, [=](int begin, int end) __attribute__((flatten)) {
    for (int slice = begin; slice < end; ++slice) {
      const NodeInputs inputs(problem, slice * kLanes, graph.lanes(slice));
      graph.pack(slice, Vec{}, [&](int, Block<float> block) {
        std::array<float, 2 * kLabels> weights{block.ff, block.fb};
        if constexpr (kLabels == 2) weights[2] = block.bb, weights[3] = block.bf;
        return weights;
      });
      const NodeTerms<Vec> terms = unary_terms(inputs.unary, Vec{}, options.unary_weight);
      Nodes& nodes = state[slice];
      store(nodes.foreground_own, terms.foreground_own), store(nodes.background_own, terms.background_own);
      store(nodes.clamp, inputs.clamp);
      store(nodes.fallback, unless_clamped(inputs.unary, inputs.clamp));
      for (int lane = 0; lane < kLanes; ++lane)  // a spare lane with mass could outgrow the real ones
        mass[slice * kLanes + lane] = {inputs.start[lane],
                                       lane < graph.lanes(slice) ? 1. - inputs.start[lane] : 0};
    }
    return std::array<float, 2>{};
  });
  double scale = 1;
  for (int step = 0; step < options.max_steps; ++step) {
    const auto [moved, largest] =
        over_slices(graph, threads, [=](int begin, int end) __attribute__((flatten)) {
          constexpr uint32_t kInOrder[] = {0, 1, 2, 3, 4, 5, 6, 7};
          DoubleVec largest{};
          float moved = 0;
          for (int slice = begin; slice < end; ++slice) {
            Nodes& nodes = state[slice];
            LabelMass<DoubleVec> sums[2];
            for (int half = 0; half < 2; ++half) {
              const LabelMass<DoubleVec> own = gather(mass + slice * kLanes + half * kHalf, kInOrder);
              sums[half] = {own.foreground * widen(nodes.foreground_own + half * kHalf),
                            own.background * widen(nodes.background_own + half * kHalf)};
            }
            graph.each_column(slice, [&](auto neighbours, const auto& weights) {
#pragma GCC unroll 2
              for (int half = 0; half < 2; ++half) {
                const auto weight = [&](int k) { return widen(weights[k] + half * kHalf); };
                const Block<DoubleVec> block{weight(0), weight(1), weight(2 * kLabels - 1),
                                             weight(2 * kLabels - 2)};
                sums[half].add(block, gather(mass, neighbours + half * kHalf));
              }
            });
#pragma GCC unroll 2
            for (int half = 0; half < 2; ++half) {
              const int first = half * kHalf;
              const LabelMass<DoubleVec> sum = sums[half].allowed(widen(nodes.clamp + first), scale);
              largest = larger(largest, sum.total());
              for (int lane = 0; lane < kHalf; ++lane)
                next[slice * kLanes + first + lane] = {sum.foreground[lane], sum.background[lane]};
              // One node that moved enough settles the question, and spares the others two divisions.
              if (moved >= options.tol) continue;
              const DoubleVec fallback = widen(nodes.fallback + first);
              const DoubleVec before = gather(mass + slice * kLanes + first, kInOrder).probability(fallback);
              moved = std::max(moved, largest_lane(magnitude(sum.probability(fallback) - before)));
            }
          }
          return std::array<float, 2>{moved, largest_lane(largest)};
        });
    std::swap(mass, next);
    scale = rescaling(largest);
    if (moved < options.tol) break;
  }
  for (int i = 0; i < problem.graph.nodes; ++i)
    problem.probability[i] = mass[i].probability(state[i / kLanes].fallback[i % kLanes]);
}

// `source` is what a Sliced is made from.
template <template <int> class Sliced, int kLabels, class... Source>
void iterate(const MarginalProblem& problem, const SolverOptions& options, int threads,
             const Source&... source) {
  Scratch scratch;
  if (options.solver == Solver::sgm)
    iterate_masses<kLabels>(Sliced<2 * kLabels>(source..., scratch), problem, options, threads, scratch);
  else
    iterate_spins<kLabels>(Sliced<kLabels>(source..., scratch), problem, options, threads, scratch);
}

}  // namespace

static void solve(CpuTeam& team, const SolveJob& job) {
  const MarginalProblem& problem = job.problem;
  if (!problem.graph.nodes) return;
  if (job.options.solver == Solver::lbp) return belief_propagation(problem, job.options);
  if (job.options.solver > Solver::lbp) return minimum_cut(problem, job.options);
  if (problem.same_background || problem.differ_background)
    return iterate<SlicedGraph, 2>(problem, job.options, team.threads, problem);
  iterate<SlicedGraph, 1>(problem, job.options, team.threads, problem);
}

static bool solve_as_matrix(CpuTeam& team, const MatrixJob<DenseMatrix>& job) {
  const SolverOptions& options = job.solver.options;
  if (options.solver > Solver::sgm) return false;
  const DenseMatrix matrix = job.matrix;
  const int nodes = job.nodes.count;
  // A graph is faster where most of the matrix is empty.
  const uint32_t filled = team.sum(matrix.value_count, [=](int k) { return uint32_t{matrix.values[k] > 0}; });
  if (filled < matrix.value_count / 16u) return false;

  bool labels_differ = false;
  for (int i = 0; i < nodes && !labels_differ; ++i) {
    uint32_t differ = 0;
    for (int j = 0; j < nodes; ++j) differ |= block_at(matrix, nodes, i, j).depends_on_label();
    labels_differ = differ;
  }
  MarginalProblem problem = job.solver.problem;
  problem.unary = job.unary;
  if (labels_differ)
    iterate<SlicedMatrix, 2>(problem, options, team.threads, matrix, nodes);
  else
    iterate<SlicedMatrix, 1>(problem, options, team.threads, matrix, nodes);
  return true;
}

#define PGM_INSTANTIATE(Matrix) PGM_CPU_JOB(MatrixJob<Matrix>);
PGM_EACH_MATRIX_TYPE(PGM_INSTANTIATE)
#undef PGM_INSTANTIATE
PGM_CPU_JOB(SolveJob);

}  // namespace pgm::PGM_LEVEL
