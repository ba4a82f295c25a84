#pragma once

#include <pybind11/pybind11.h>

namespace pgm {

namespace py = pybind11;

void bind_kernels(py::module_& module);
void bind_model(py::module_& module);
void bind_objects(py::module_& module);
void bind_pipeline(py::module_& module);
void bind_result(py::module_& module);
void bind_stages(py::module_& module);

}  // namespace pgm
