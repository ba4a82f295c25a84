#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/blocks.h"
#include "core/system.h"

namespace pgm {

// Uninitialised working memory that lasts as long as this object, which must be a local variable. Small
// requests come from a block that each thread keeps, so repeated calls cost no allocation or page fault.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Only the thread's innermost Scratch may be asked.
  template <class T>
  T* take(size_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }

 private:
  void* take_bytes(size_t bytes);

  size_t mark_;
  std::vector<std::unique_ptr<void, ReleaseBlock>> large_;
};

}  // namespace pgm
