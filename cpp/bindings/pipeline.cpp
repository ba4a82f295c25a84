#include "bindings/bindings.h"

namespace pgm {

void bind_pipeline(py::module_&) {}

}  // namespace pgm
