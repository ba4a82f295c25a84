#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "core/simd.h"
#include "core/system.h"

PYBIND11_MODULE(_core, module) {
  using namespace pgm;
  set_simd_level(simd_levels().back());
  module.def("available_threads", &available_threads);
  module.def("physical_memory", &physical_memory);
  module.def("simd_levels", &simd_levels);
  module.def("simd_level", &simd_level_name);
  module.def("set_simd_level", &set_simd_level);
  bind_kernels(module);
  bind_model(module);
  bind_objects(module);
  bind_pipeline(module);
  bind_result(module);
  bind_stages(module);
}
