// All that depends on the operating system or asks the processor about itself.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pgm {

inline constexpr size_t kHugePage = size_t{1} << 21;

// `alignment` is a power of two of at least 16. Returns null if there is no room.
void* allocate_aligned(size_t bytes, size_t alignment);
void free_aligned(void* memory);

// For an array that is about to be written whole: faulting it in by small pages costs more than most kernels.
// Only Linux takes this advice.
void prefer_huge_pages(void* memory, size_t bytes);

// The machine's memory, in bytes.
uint64_t physical_memory();

// The cores that this process may run on.
int available_threads();

// Has the child of each fork() call the handler. Windows has no fork().
void after_fork_in_child(void (*handler)());

// What both the processor and the operating system support. Both are false on other processors than x86-64.
struct VectorSupport {
  bool avx2 = false;    // With FMA.
  bool avx512 = false;  // With VL, DQ, BW, VBMI and VNNI.
};

VectorSupport vector_support();

}  // namespace pgm
