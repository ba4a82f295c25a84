#include "core/blocks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <new>

#include "core/system.h"

namespace pgm {
namespace {

constexpr int kSmallestPower = 12;
constexpr int kLargestPower = 21;
constexpr int kSlots = 12;

// Atomic slots need no lock, so a fork cannot leave them held.
std::atomic<void*> waiting[kLargestPower + 1][kSlots];

// The power of two that a kept block of this size has, or 0 if it is not kept.
int kept_power([[maybe_unused]] size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  return 0;  // Reuse and rounding would hide faults from the sanitizer.
#else
  const int power = std::bit_width(bytes - 1);
  return power >= kSmallestPower && power <= kLargestPower ? power : 0;
#endif
}

}  // namespace

void* acquire_block(size_t bytes) {
  if (const int power = kept_power(bytes)) {
    for (auto& slot : waiting[power]) {
      if (!slot.load(std::memory_order_relaxed)) continue;
      if (void* block = slot.exchange(nullptr, std::memory_order_acquire)) return block;
    }
    bytes = size_t{1} << power;
  }
  void* block = allocate_aligned(std::max<size_t>(bytes, 1), bytes > kHugePage ? kHugePage : 64);
  if (!block) throw std::bad_alloc();
  prefer_huge_pages(block, bytes);
  return block;
}

void ReleaseBlock::operator()(void* block) const {
  if (borrowed) return;
  if (const int power = kept_power(bytes)) {
    for (auto& slot : waiting[power]) {
      void* vacant = nullptr;
      if (!slot.load(std::memory_order_relaxed) && slot.compare_exchange_strong(vacant, block)) return;
    }
  }
  free_aligned(block);
}

}  // namespace pgm
