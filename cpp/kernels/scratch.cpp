#include "kernels/scratch.h"

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

namespace pgm {
namespace {

constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kBlockBytes = 0;  // separate allocations, so that each has its bounds checked
#else
constexpr size_t kBlockBytes = 2 << 20;
#endif

thread_local std::unique_ptr<char, decltype(&std::free)> block{nullptr, std::free};
thread_local size_t used = 0;

void* allocate(size_t bytes, size_t alignment) {
  void* memory;
  if (posix_memalign(&memory, alignment, bytes)) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace

Scratch::Scratch() : mark_(used) {}

Scratch::~Scratch() {
  used = mark_;
  for (void* memory : large_) std::free(memory);
}

void* Scratch::take_bytes(size_t bytes) {
  if (bytes >= kBlockBytes - used) {
    void*& memory = large_.emplace_back();
    return memory = allocate(bytes, bytes >= kHugePage ? kHugePage : kCacheLine);
  }
  if (!block) block.reset(static_cast<char*>(allocate(kBlockBytes, kCacheLine)));
  void* memory = block.get() + used;
  used += (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  return memory;
}

}  // namespace pgm
