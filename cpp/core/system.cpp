#include "core/system.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <malloc.h>
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace pgm {

#ifdef _WIN32

void* allocate_aligned(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, alignment); }

void free_aligned(void* memory) { _aligned_free(memory); }

uint64_t physical_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : UINT64_MAX;
}

void after_fork_in_child(void (*)()) {}

#else

void* allocate_aligned(size_t bytes, size_t alignment) {
  void* memory;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

void free_aligned(void* memory) { std::free(memory); }

uint64_t physical_memory() { return uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE); }

void after_fork_in_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

#endif

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  if (bytes > skipped + kHugePage)
    madvise(static_cast<char*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

int available_threads() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

#ifdef __x86_64__

// This asks the processor directly, since __builtin_cpu_supports needs a library that clang-cl does not link.
VectorSupport vector_support() {
  struct Registers {
    uint32_t eax, ebx, ecx, edx;
  };
  const auto cpuid = [](uint32_t leaf) {
    Registers out;
    __asm__ volatile("cpuid"
                     : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
                     : "a"(leaf), "c"(0));
    return out;
  };
  const auto has_all = [](uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; };

  constexpr uint32_t kFmaOsxsaveAvx = 1u << 12 | 1u << 27 | 1u << 28;
  if (cpuid(0).eax < 7 || !has_all(cpuid(1).ecx, kFmaOsxsaveAvx)) return {};
  // The kinds of register that the operating system saves between threads.
  constexpr uint32_t kSaves256Bits = 0x06;
  constexpr uint32_t kSaves512Bits = 0xe6;
  uint32_t saved;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  constexpr uint32_t kAvx2 = 1u << 5;
  constexpr uint32_t kAvx512FDqBwVl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
  constexpr uint32_t kVbmiVnni = 1u << 1 | 1u << 11;
  const Registers features = cpuid(7);
  VectorSupport support;
  support.avx2 = has_all(saved, kSaves256Bits) && has_all(features.ebx, kAvx2);
  support.avx512 = support.avx2 && has_all(saved, kSaves512Bits) && has_all(features.ebx, kAvx512FDqBwVl) &&
                   has_all(features.ecx, kVbmiVnni);
  return support;
}

#else

VectorSupport vector_support() { return {}; }

#endif

}  // namespace pgm
