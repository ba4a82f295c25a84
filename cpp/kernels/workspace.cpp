#include "kernels/workspace.h"

#include <cstring>

#include "kernels/cuda.h"

namespace pgm {

Workspace::~Workspace() {
  if constexpr (kHasCuda)
    for (void* memory : on_gpu_) cuda::release(memory, *target_.stream);
}

void* Workspace::take_bytes(size_t bytes) {
  if constexpr (kHasCuda) {
    if (target_.stream) {
      void*& memory = on_gpu_.emplace_back();
      return memory = cuda::allocate(bytes, *target_.stream);
    }
  }
  return host_.take<char>(bytes);
}

void Workspace::upload(void* to, const void* from, size_t bytes) const {
  if (!bytes) return;
  if constexpr (kHasCuda)
    if (target_.stream) return cuda::upload(to, from, bytes, *target_.stream);
  std::memcpy(to, from, bytes);
}

void Workspace::download(void* to, const void* from, size_t bytes) const {
  if (!bytes) return;
  if constexpr (kHasCuda)
    if (target_.stream) return cuda::download(to, from, bytes, *target_.stream);
  std::memcpy(to, from, bytes);
}

bool Workspace::recording() const {
  if constexpr (kHasCuda) return target_.stream && cuda::recording(*target_.stream);
  return false;
}

}  // namespace pgm
