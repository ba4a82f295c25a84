// What `pgmcore.Result` makes on request.
#include "bindings/arrays.h"
#include "engine/model.h"
#include "image/look_up.h"

namespace pgm {
namespace {

using namespace py::literals;
using ColourArrays = std::array<Packed<uint8_t>, 3>;

py::array matte(const ColourArrays& colours, const Packed<int8_t>& logits, const Model& model, int threads) {
  const auto logit_plane = to_plane(logits);
  const auto planes = to_planes(colours, logit_plane.bounds());
  Plane<uint8_t> alpha;
  {
    const py::gil_scoped_release released;
    alpha = estimate_alpha(planes, logit_plane, model.matte, threads);
  }
  return release_to_array(std::move(alpha));
}

void cutout(const ColourArrays& colours, const Packed<uint8_t>& alpha,
            const std::optional<Packed<uint8_t>>& opacity, py::array_t<uint8_t> out, int threads) {
  const auto alpha_plane = to_plane(alpha);
  const auto planes = to_planes(colours, alpha_plane.bounds());
  const auto opacity_plane = opacity ? to_plane(*opacity) : Plane<uint8_t>();
  require(!opacity || opacity_plane.bounds() == alpha_plane.bounds(), "opacity must have alpha's shape");
  require(out.ndim() == 3 && out.shape(0) == alpha.shape(0) && out.shape(1) == alpha.shape(1) &&
              out.shape(2) == 4 && out.strides(2) == 1 && (out.strides(1) == 4 || out.shape(1) == 1),
          "out must be RGBA rows of alpha's shape");
  uint8_t* rgba = out.mutable_data();
  const ptrdiff_t stride = out.strides(0);
  const py::gil_scoped_release released;
  compose_cutout(planes, alpha_plane, opacity_plane, rgba, stride, threads);
}

// out[y, x] = table[bytes[y, x]]
void look_up(const Packed<float>& table, const Packed<uint8_t>& bytes, py::array_t<float> out, int threads) {
  const auto plane = to_plane(bytes);
  require(table.size() == 256 && out.ndim() == 2 && out.shape(0) == plane.height() &&
              out.shape(1) == plane.width() && (out.strides(1) == sizeof(float) || out.shape(1) == 1),
          "the table must have 256 values, and out be rows of the bytes' shape");
  float* first = out.mutable_data();
  const ptrdiff_t stride = out.strides(0);
  const float* values = table.data();
  const py::gil_scoped_release released;
  look_up_bytes(values, plane, first, stride, threads);
}

}  // namespace

void bind_result(py::module_& module) {
  module.def("estimate_alpha", &matte);
  module.def("compose_cutout", &cutout, "colours"_a, "alpha"_a, "opacity"_a, "out"_a.noconvert(),
             "threads"_a);
  module.def("look_up", &look_up, "table"_a, "bytes"_a, "out"_a.noconvert(), "threads"_a);
  module.attr("LOGIT_SCALE") = kLogitScale;
  module.attr("CERTAIN") = kCertain;
}

}  // namespace pgm
