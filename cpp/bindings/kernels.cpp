// The submodule _core.kernels. Callers allocate the outputs; `stream` is None for host memory.
#include <pybind11/stl.h>

#include "bindings/tensor.h"
#include "kernels/fuse.h"

namespace pgm {
namespace {

using StreamHandle = std::optional<uintptr_t>;
constexpr int64_t kAny = Tensor::kAny;

// Calls body(float()) or body(double()), as the tensor's type says.
template <class Body>
auto with_float_type(const Tensor& tensor, const Body& body) {
  return tensor.holds<double>() ? body(double()) : body(float());
}

// `map` is the output or its gradient, which gives the size.
template <class T>
FuseInput<T> fuse_input(const Tensor& seg_logits, const Tensor& class_logits, const Tensor& map) {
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

void bind_fuse(py::module_& module) {
  module.def("fuse",
             [](py::handle seg, py::handle classes, py::handle out, StreamHandle stream, int threads) {
               Call call(stream, threads);
               const Tensor &seg_logits = call.open(seg, "seg_logits"),
                            &class_logits = call.open(classes, "class_logits");
               const Tensor& map = call.open(out, "out");
               with_float_type(seg_logits, [&]<class T>(T) {
                 const FuseInput<T> input = fuse_input<T>(seg_logits, class_logits, map);
                 T* data = map.data<T>({kAny, 1, kAny, kAny});
                 py::gil_scoped_release unlocked;
                 fuse(input, data, call.target());
               });
             });
  module.def(
      "fuse_backward", [](py::handle seg, py::handle classes, py::handle upstream, py::handle seg_gradient,
                          py::handle class_gradient, StreamHandle stream, int threads) {
        Call call(stream, threads);
        const Tensor &seg_logits = call.open(seg, "seg_logits"),
                     &class_logits = call.open(classes, "class_logits");
        const Tensor& map = call.open(upstream, "upstream");
        with_float_type(seg_logits, [&]<class T>(T) {
          const FuseInput<T> input = fuse_input<T>(seg_logits, class_logits, map);
          const FuseGradients<T> gradients{
              map.data<const T>({kAny, 1, kAny, kAny}),
              call.data<T>(seg_gradient, "seg_gradient", {input.batch, 1, input.rows.in, input.columns.in}),
              call.data<T>(class_gradient, "class_gradient", {input.batch, 2})};
          py::gil_scoped_release unlocked;
          fuse_backward(input, gradients, call.target());
        });
      });
}

}  // namespace

void bind_kernels(py::module_& parent) {
  py::module_ module = parent.def_submodule("kernels");
  bind_fuse(module);
}

}  // namespace pgm
