#include "kernels/pairwise.h"

#include <stdexcept>

#include "kernels/pairwise_jobs.h"
#include "kernels/run.h"

namespace pgm {
namespace {

Graph build_graph(int32_t nodes, const PairwiseMatrix& matrix, Workspace& workspace) {
  const size_t room = 2 * size_t(matrix.edge_count);
  // The output arrays are not yet in use, so they serve as working memory.
  const GraphJob job{nodes,
                     matrix.edge_count,
                     matrix.edges,
                     workspace.take<int32_t>(nodes + 1),
                     workspace.take<int32_t>(room),
                     matrix.row_start,
                     matrix.columns,
                     workspace.take<Fault>(1)};
  run(job, workspace.target());
  if (const Fault fault = workspace.read(job.fault); fault.code) {
    const int64_t* edge = matrix.edges + 2 * int64_t(fault.index);
    throw std::invalid_argument("edges[" + std::to_string(fault.index) + "] = (" +
                                std::to_string(workspace.read(edge)) + ", " +
                                std::to_string(workspace.read(edge + 1)) + ") is out of range for " +
                                std::to_string(nodes) + " nodes");
  }
  return {nodes, job.row_start, job.neighbour};
}

}  // namespace

void choose_neighbours(std::span<const NeighbourProblem> problems, Device device, int threads) {
  run_batch(problems.size(), device, threads, [&](size_t index) {
    const NeighbourProblem& p = problems[index];
    const auto* records = reinterpret_cast<const float*>(p.gaussians);
    return NeighbourJob<3, float>{p.graph, {}, records, p.neighbours, p.divergence, p.kept, nullptr};
  });
}

void pairwise_weights(std::span<const WeightProblem> problems, Device device, int threads) {
  run_batch(problems.size(), device, threads, [&](size_t index) { return WeightJob{problems[index]}; });
}

template <class T>
int32_t pairwise_matrix(const GaussianArrays<T>& gaussians, const PairwiseMatrix& matrix,
                        const Target& target) {
  Workspace workspace(target);
  if (workspace.recording())
    throw std::runtime_error(
        "pairwise_matrix cannot be recorded in a CUDA graph: its size depends on the data");
  const int32_t nodes = gaussians.count;
  const size_t room = 2 * size_t(matrix.edge_count);
  const T* records = prepare_gaussians(gaussians, workspace);
  const Graph graph = build_graph(nodes, matrix, workspace);
  float* divergence = workspace.take<float>(room);
  uint8_t* kept = workspace.take<uint8_t>(room);
  float bandwidth = matrix.bandwidth;
  with_layout(gaussians.dimension, [&]<int kFixed>(RecordLayout<kFixed> layout) {
    uint64_t* cutoff = workspace.take<uint64_t>(nodes);
    run(NeighbourJob<kFixed, T>{graph, layout, records, matrix.neighbours, divergence, kept, cutoff}, target);
    if (bandwidth >= 0 || nodes < 2) return;
    using Job = BandwidthJob<kFixed, T>;
    const Job job{layout, records, nodes, workspace.take<float>(Job::kSamples), workspace.take<float>(1)};
    run(job, target);
    bandwidth = workspace.read(job.median);
  });
  const WeightProblem weights{graph,
                              divergence,
                              kept,
                              {bandwidth, bandwidth, bandwidth},
                              nullptr,
                              divergence,
                              matrix.repulsion ? workspace.take<float>(room) : nullptr};
  run(WeightJob{weights}, target);
  run(ExpandJob{weights, matrix, workspace.take<int32_t>(nodes + 1)}, target);
  return workspace.read(matrix.row_start + 2 * nodes);
}

template int32_t pairwise_matrix(const GaussianArrays<float>&, const PairwiseMatrix&, const Target&);
template int32_t pairwise_matrix(const GaussianArrays<double>&, const PairwiseMatrix&, const Target&);

}  // namespace pgm
