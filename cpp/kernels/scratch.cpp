#include "kernels/scratch.h"

namespace pgm {
namespace {

constexpr size_t kCacheLine = 64;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kBlockBytes = 0;  // separate allocations, so that each has its bounds checked
#else
constexpr size_t kBlockBytes = 2 << 20;
#endif

thread_local std::unique_ptr<void, ReleaseBlock> block{nullptr, {kBlockBytes}};
thread_local size_t used = 0;

}  // namespace

Scratch::Scratch() : mark_(used) {}

Scratch::~Scratch() { used = mark_; }

void* Scratch::take_bytes(size_t bytes) {
  if (bytes >= kBlockBytes - used) {
    std::unique_ptr<void, ReleaseBlock> memory(acquire_block(bytes), {bytes});
    return large_.emplace_back(std::move(memory)).get();
  }
  if (!block) block.reset(acquire_block(kBlockBytes));
  void* memory = static_cast<char*>(block.get()) + used;
  used += (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  return memory;
}

}  // namespace pgm
