// The submodule _core.kernels. Callers allocate the outputs; `stream` is None for host memory.
#include <pybind11/stl.h>

#include "bindings/borrowed_array.h"
#include "kernels/fuse.h"
#include "kernels/marginals.h"
#include "kernels/pairwise.h"

namespace pgm {
namespace {

using StreamHandle = std::optional<uintptr_t>;
constexpr int64_t kAny = BorrowedArray::kAny;

// Calls body(float()) or body(double()), as the tensor's type says.
template <class Body>
auto with_float_type(const BorrowedArray& tensor, const Body& body) {
  return tensor.holds<double>() ? body(double()) : body(float());
}

template <class T>
GaussianArrays<T> gaussian_arrays(const BorrowedArray& means, const BorrowedArray& covs, int64_t dimension,
                                  const char* suffix) {
  const T* data = means.data<const T>({kAny, dimension});
  const int64_t count = means.size(0);
  const int64_t d = means.size(1);
  check_limit(count, kMaxGaussians, "the number of Gaussians");
  check_limit(d, kMaxDimension, "the dimension");
  return {int32_t(count), int32_t(d), data, covs.data<const T>({count, d, d}), suffix};
}

void bind_gaussian_kl(py::handle means_a, py::handle covs_a, py::handle means_b, py::handle covs_b,
                      bool symmetric, py::handle out, StreamHandle stream, int threads) {
  Call call(stream, threads);
  const BorrowedArray& first = call.open(means_a, "means_a");
  with_float_type(first, [&]<class T>(T) {
    const auto a = gaussian_arrays<T>(first, call.open(covs_a, "covs_a"), kAny, "_a");
    const auto b =
        gaussian_arrays<T>(call.open(means_b, "means_b"), call.open(covs_b, "covs_b"), a.dimension, "_b");
    T* data = call.data<T>(out, "out", {a.count, b.count});
    py::gil_scoped_release unlocked;
    gaussian_kl(a, b, symmetric, data, call.target());
  });
}

int32_t bind_pairwise_matrix(py::handle means, py::handle covs, py::handle edges, float bandwidth,
                             int neighbours, bool repulsion, py::handle values, py::handle columns,
                             py::handle row_start, StreamHandle stream, int threads) {
  Call call(stream, threads);
  const BorrowedArray& first = call.open(means, "means");
  const BorrowedArray& pairs = call.open(edges, "edges");
  const int64_t* ends = pairs.data<const int64_t>({kAny, 2});
  check_limit(pairs.size(0), kMaxEdges, "the number of edges");
  const int64_t room = pairs.size(0) * (repulsion ? 8 : 4);
  return with_float_type(first, [&]<class T>(T) {
    const auto gaussians = gaussian_arrays<T>(first, call.open(covs, "covs"), kAny, "");
    const PairwiseMatrix matrix{int32_t(pairs.size(0)),
                                ends,
                                bandwidth,
                                neighbours,
                                repulsion,
                                call.data<int32_t>(row_start, "row_start", {2 * gaussians.count + 1}),
                                call.data<int32_t>(columns, "columns", {room}),
                                call.data<float>(values, "values", {room})};
    py::gil_scoped_release unlocked;
    return pairwise_matrix(gaussians, matrix, call.target());
  });
}

// A dense matrix has None for `columns` and `row_start`.
void bind_marginals(py::handle values, py::handle columns, py::handle row_start, py::handle unary,
                    py::handle out, const std::string& solver, float unary_weight, int max_steps, float tol,
                    StreamHandle stream, int threads) {
  Call call(stream, threads);
  const SolverOptions options{solver_named(solver), unary_weight, max_steps, tol};
  const BorrowedArray& terms = call.open(unary, "unary");
  const BorrowedArray& stored = call.open(values, "pairwise");
  const int64_t count = terms.size(0);
  check_limit(count, kMaxNodes, "the number of nodes");
  const bool single = terms.rank() == 1;
  const NodeArrays nodes{int32_t(count), single ? 1 : 2,
                         single ? terms.data<const float>({count}) : terms.data<const float>({kAny, 2}),
                         call.data<float>(out, "out", {count, 2})};
  const int64_t size = columns.is_none() ? 4 * count * count : stored.size(0);
  check_limit(size, kMaxStoredValues, "the number of values in pairwise");
  const auto solve = [&](const auto& matrix) {
    py::gil_scoped_release unlocked;
    marginals(matrix, nodes, options, call.target());
  };
  if (columns.is_none())
    return solve(DenseMatrix{int32_t(size), stored.data<const float>({2 * count, 2 * count})});
  const BorrowedArray& indices = call.open(columns, "pairwise's indices");
  const BorrowedArray& starts = call.open(row_start, "pairwise's row starts");
  const auto solve_sparse = [&]<class Index>(Index) {
    solve(SparseMatrix<Index>{int32_t(size), stored.data<const float>({size}),
                              indices.data<const Index>({size}), starts.data<const Index>({2 * count + 1})});
  };
  indices.holds<int32_t>() ? solve_sparse(int32_t()) : solve_sparse(int64_t());
}

// `map` is the output or its gradient, which gives the size.
template <class T>
FuseInput<T> fuse_input(const BorrowedArray& seg_logits, const BorrowedArray& class_logits,
                        const BorrowedArray& map) {
  const int64_t batch = seg_logits.size(0);
  const FuseInput<T> input{batch,
                           {int(seg_logits.size(2)), int(map.size(2))},
                           {int(seg_logits.size(3)), int(map.size(3))},
                           seg_logits.data<const T>({kAny, 1, kAny, kAny}),
                           class_logits.data<const T>({batch, 2})};
  map.data<const T>({batch, 1, kAny, kAny});
  for (const int64_t side : {seg_logits.size(2), seg_logits.size(3), map.size(2), map.size(3)}) {
    check_limit(side, input.resizes() ? kMaxResizeSide : 1 << 30, "a map's side");
    if (side == 0) throw py::value_error("a map's sides must be positive");
  }
  return input;
}

void bind_fuse(py::handle seg, py::handle classes, py::handle out, StreamHandle stream, int threads) {
  Call call(stream, threads);
  const BorrowedArray& seg_logits = call.open(seg, "seg_logits");
  const BorrowedArray& class_logits = call.open(classes, "class_logits");
  const BorrowedArray& map = call.open(out, "out");
  with_float_type(seg_logits, [&]<class T>(T) {
    const FuseInput<T> input = fuse_input<T>(seg_logits, class_logits, map);
    T* data = map.data<T>({kAny, 1, kAny, kAny});
    py::gil_scoped_release unlocked;
    fuse(input, data, call.target());
  });
}

void bind_fuse_backward(py::handle seg, py::handle classes, py::handle upstream, py::handle seg_gradient,
                        py::handle class_gradient, StreamHandle stream, int threads) {
  Call call(stream, threads);
  const BorrowedArray& seg_logits = call.open(seg, "seg_logits");
  const BorrowedArray& class_logits = call.open(classes, "class_logits");
  const BorrowedArray& map = call.open(upstream, "upstream");
  with_float_type(seg_logits, [&]<class T>(T) {
    const FuseInput<T> input = fuse_input<T>(seg_logits, class_logits, map);
    const FuseGradients<T> gradients{
        map.data<const T>({kAny, 1, kAny, kAny}),
        call.data<T>(seg_gradient, "seg_gradient", {input.batch, 1, input.rows.in, input.columns.in}),
        call.data<T>(class_gradient, "class_gradient", {input.batch, 2})};
    py::gil_scoped_release unlocked;
    fuse_backward(input, gradients, call.target());
  });
}

Graph checked_graph(Call& call, py::handle row_start, py::handle neighbour) {
  const BorrowedArray& starts = call.open(row_start, "row_start");
  const BorrowedArray& ends = call.open(neighbour, "neighbour");
  check_limit(starts.size(0), kMaxNodes, "the number of nodes");
  const Graph graph{int32_t(starts.size(0) - 1), starts.data<const int32_t>({kAny}),
                    ends.data<const int32_t>({kAny})};
  const auto is_node = [&](int32_t j) { return j >= 0 && j < graph.nodes; };
  if (graph.nodes < 0 || graph.row_start[0] != 0 || graph.entries() != ends.size(0) ||
      !std::is_sorted(graph.row_start, graph.row_start + graph.nodes + 1) ||
      !std::all_of(graph.neighbour, graph.neighbour + graph.entries(), is_node))
    throw py::value_error("row_start and neighbour are not a CSR graph");
  return graph;
}

// One round of the engine's graph stages on a batch in host memory, called as the pipeline calls them, so
// that tests reach clamps, starts, labels and the batched launches. Each graph is a dict of NumPy arrays.
void bind_graph_round(const std::vector<py::dict>& graphs, int neighbours, std::array<float, 3> bandwidth,
                      const std::string& solver, float unary_weight, int max_steps, float tol, bool on_gpu,
                      int threads) {
  Call call;
  const Device device = on_gpu ? Device::cuda : Device::cpu;
  std::deque<std::vector<PreparedGaussian>> prepared;
  std::vector<NeighbourProblem> choices;
  std::vector<WeightProblem> weights;
  std::vector<MarginalProblem> problems;
  for (const py::dict& arrays : graphs) {
    const Graph graph = checked_graph(call, arrays["row_start"], arrays["neighbour"]);
    const int64_t nodes = graph.nodes;
    const int64_t entries = graph.entries();
    const auto array = [&]<class T>(T, const char* name, std::initializer_list<int64_t> shape) {
      return call.data<T>(arrays[name], name, shape);
    };
    const auto optional = [&]<class T>(T type, const char* name, std::initializer_list<int64_t> shape) {
      return arrays.contains(name) ? array(type, name, shape) : nullptr;
    };
    const auto* moments = reinterpret_cast<const Gaussian*>(array(0.f, "gaussians", {nodes, 12}));
    std::vector<PreparedGaussian>& gaussians = prepared.emplace_back(nodes);
    prepare_gaussians({moments, size_t(nodes)}, gaussians.data());
    if (float* kl = optional(0.f, "kl", {nodes, nodes}))
      gaussian_kl(gaussians, gaussians, kl, device, threads);
    float* divergence = array(0.f, "divergence", {entries});
    float* same = array(0.f, "same", {entries});
    float* differ = optional(0.f, "differ", {entries});
    uint8_t* kept = array(uint8_t(), "kept", {entries});
    choices.push_back({graph, gaussians.data(), neighbours, divergence, kept});
    weights.push_back({graph,
                       divergence,
                       kept,
                       {bandwidth[0], bandwidth[1], bandwidth[2]},
                       optional(uint8_t(), "labels", {nodes}),
                       same,
                       differ});
    problems.push_back({graph, same, differ, array(0.f, "unary", {nodes}),
                        optional(int8_t(), "clamp", {nodes}), array(0.f, "probability", {nodes})});
  }
  py::gil_scoped_release unlocked;
  choose_neighbours(choices, device, threads);
  pairwise_weights(weights, device, threads);
  marginals(problems, {solver_named(solver), unary_weight, max_steps, tol}, device, threads);
}

}  // namespace

void bind_kernels(py::module_& parent) {
  py::module_ module = parent.def_submodule("kernels");
  module.def("gaussian_kl", &bind_gaussian_kl);
  module.def("pairwise_matrix", &bind_pairwise_matrix);
  module.def("marginals", &bind_marginals);
  module.def("fuse", &bind_fuse);
  module.def("fuse_backward", &bind_fuse_backward);
  module.def("cuda_state", [] {
    const CudaState state = cuda_state();
    return py::make_tuple(state.version, state.devices, state.problem);
  });
  module.attr("has_cuda") = kHasCuda;
  module.def("graph_round", &bind_graph_round);
}

}  // namespace pgm
