// The solvers "pgm" and "power" on the CPU. The graph is first repacked into slices of kLanes nodes, each
// with its entries side by side and padded to its longest row, so that a step has a node in every lane.
#include "kernels/belief_propagation.h"
#include "kernels/cpu_team.h"
#include "kernels/lanes.h"
#include "kernels/marginals_jobs.h"

namespace pgm::PGM_LEVEL {
namespace {

constexpr int kTaskSlices = 4096 / kLanes;

// One entry of each node of a slice. Where the two labels have the same weights, one is stored.
template <int kWeights>
struct Column {
  IntVec neighbour;
  Vec weight[kWeights];
};

Vec gather(const float* values, const IntVec& index) {
  const auto* at = reinterpret_cast<const uint32_t*>(&index);
#ifdef __AVX2__
  return Vec{values[at[0]], values[at[1]], values[at[2]], values[at[3]],
             values[at[4]], values[at[5]], values[at[6]], values[at[7]]};
#else
  return Vec{values[at[0]], values[at[1]], values[at[2]], values[at[3]]};
#endif
}

template <int kWeights>
class SlicedGraph {
 public:
  SlicedGraph(const MarginalProblem& problem, Scratch& scratch)
      : problem_(problem),
        slices_((problem.graph.nodes + kLanes - 1) / kLanes),
        terms_(scratch.take<NodeTerms<Vec>>(slices_)),
        width_(scratch.take<int32_t>(slices_)),
        first_column_(scratch.take<int64_t>(tasks())) {
    int64_t room = 0;
    for (int slice = 0; slice < slices_; ++slice) {
      if (slice % kTaskSlices == 0) first_column_[slice / kTaskSlices] = room;
      const int32_t* start = problem.graph.row_start + slice * kLanes;
      int longest = 0;
      for (int lane = 0; lane < lanes(slice); ++lane)
        longest = std::max(longest, start[lane + 1] - start[lane]);
      room += width_[slice] = longest;
    }
    columns_ = scratch.take<Column<kWeights>>(room);
  }

  int slices() const { return slices_; }
  int tasks() const { return (slices_ + kTaskSlices - 1) / kTaskSlices; }

  // Packs a task's slices, leaving out entries that have no effect, and sets their first spins.
  void pack(int task, float unary_weight, float* spins) const {
    const MarginalProblem p = problem_;
    Column<kWeights>* columns = columns_ + first_column_[task];
    for (int slice = task * kTaskSlices; slice < end_slice(task); ++slice) {
      const int first = slice * kLanes, count = lanes(slice);
      std::fill_n(columns, width_[slice], Column<kWeights>{IntVec{} + first, {}});
      alignas(Vec) float clamps[kLanes] = {}, bases[2][kLanes] = {};
      int width = 0;
      for (int lane = 0; lane < count; ++lane) {
        const int i = first + lane;
        if ((clamps[lane] = clamp_of(p, i))) continue;
        float foreground = 0, background = 0;
        int used = 0;
        for (int e = p.graph.row_start[i], end = p.graph.row_start[i + 1]; e < end; ++e) {
          Block<float> block = p.block(e);
          if (kWeights == 1) block.bb = block.ff, block.bf = block.fb;
          foreground += block.ff + block.fb, background += block.bb + block.bf;
          reinterpret_cast<int32_t*>(&columns[used].neighbour)[lane] = p.graph.neighbour[e];
          reinterpret_cast<float*>(&columns[used].weight[0])[lane] = block.ff - block.fb;
          reinterpret_cast<float*>(&columns[used].weight[kWeights - 1])[lane] = block.bb - block.bf;
          used += (float_bits(block.ff - block.fb) | float_bits(block.bb - block.bf)) != 0;
        }
        bases[0][lane] = foreground, bases[1][lane] = background;
        width = std::max(width, used);
      }
      const Vec clamp = load(clamps);
      terms_[slice] = unary_terms(load_first(p.unary + first, count), clamp, unary_weight);
      terms_[slice].foreground_base = load(bases[0]), terms_[slice].background_base = load(bases[1]);
      store(spins + first, clamp == 0 ? 2 * load_first(p.probability + first, count) - 1 : clamp);
      columns += width_[slice] = width;
    }
  }

  // Returns whether any spin of the task moved by `least` or more. Lanes past the last node stay at -1.
  bool step(int task, const float* spins, float* next, bool reweight, float least) const {
    const Column<kWeights>* column = columns_ + first_column_[task];
    Vec moved{};
    for (int slice = task * kTaskSlices, end = end_slice(task); slice < end; ++slice) {
      Vec pull[kWeights] = {};
      for (const auto* stop = column + width_[slice]; column < stop; ++column) {
        const Vec others = gather(spins, column->neighbour);
        for (int label = 0; label < kWeights; ++label) pull[label] += column->weight[label] * others;
      }
      const Vec before = load(spins + slice * kLanes);
      const Vec after = next_spin(terms_[slice], before, pull[0], pull[kWeights - 1], reweight);
      store(next + slice * kLanes, after);
      moved = max(moved, abs(after - before));
    }
    return sum(moved >= least ? splat(1) : Vec{}) > 0;
  }

 private:
  int lanes(int slice) const { return std::min(kLanes, problem_.graph.nodes - slice * kLanes); }
  int end_slice(int task) const { return std::min((task + 1) * kTaskSlices, slices_); }

  const MarginalProblem& problem_;
  int slices_;
  NodeTerms<Vec>* terms_;
  int32_t* width_;
  int64_t* first_column_;
  Column<kWeights>* columns_;
};

template <int kWeights>
void iterate(const MarginalProblem& problem, const SolverOptions& options, int threads) {
  Scratch scratch;
  const SlicedGraph<kWeights> graph(problem, scratch);
  if (graph.tasks() < 4) threads = 1;
  float *spins = scratch.take<float>(graph.slices() * kLanes),
        *next = scratch.take<float>(graph.slices() * kLanes);
  parallel_for(graph.tasks(), threads, [&](int task) { graph.pack(task, options.unary_weight, spins); });
  std::atomic<bool> moving = true;
  for (int step = 0; step < options.max_steps && moving.exchange(false); ++step) {
    parallel_for(graph.tasks(), threads, [&](int task) {
      if (graph.step(task, spins, next, options.solver == Solver::pgm, 2 * options.tol))
        moving.store(true, std::memory_order_relaxed);
    });
    std::swap(spins, next);
  }
  for (int i = 0; i < problem.graph.nodes; ++i) problem.probability[i] = (1 + spins[i]) / 2;
}

}  // namespace

static void solve_per_node(CpuTeam& team, const SolveJob& job) {
  const MarginalProblem& problem = job.problem;
  if (!problem.graph.nodes) return;
  if (job.options.solver == Solver::lbp) return belief_propagation(problem, job.options);
  if (job.options.solver > Solver::lbp) return maxflow_solver()(problem, job.options);
  if (problem.same_background || problem.differ_background)
    return iterate<2>(problem, job.options, team.threads);
  iterate<1>(problem, job.options, team.threads);
}

#define PGM_INSTANTIATE(Matrix) PGM_CPU_JOB(MatrixJob<Matrix>);
PGM_EACH_MATRIX_TYPE(PGM_INSTANTIATE)
PGM_CPU_JOB(SolveJob);

}  // namespace pgm::PGM_LEVEL
