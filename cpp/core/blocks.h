// Memory for the pipeline's images. Fresh pages cost more than most stages do, so freed blocks of up to
// 2 MB wait in a few slots for the next call.
#pragma once

#include <cstddef>

namespace pgm {

// Aligned to 64 bytes and unset. Throws std::bad_alloc.
void* acquire_block(size_t bytes);

struct ReleaseBlock {
  size_t bytes = 0;
  bool borrowed = false;
  void operator()(void* block) const;
};

}  // namespace pgm
