// The grid barrier of the emulated device (cuda_runtime.h).
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

struct this_grid {
  void sync() const { emulated::grid->arrive_and_wait(); }
};

}  // namespace cooperative_groups
