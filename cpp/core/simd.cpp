#include "core/simd.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace pgm {
namespace {

std::atomic<SimdLevel> current_level = static_cast<SimdLevel>(simd_levels().size() - 1);

}  // namespace

SimdLevel simd_level() { return current_level.load(std::memory_order_relaxed); }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names{"baseline"};
#ifdef PGM_HAS_AVX
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.push_back("avx2");
  // Asking for VBMI also leaves out the early CPUs whose clock drops under 512-bit work.
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512vnni"))
    names.push_back("avx512");
#endif
  return names;
}

void set_simd_level(const std::string& name) {
  const auto names = simd_levels();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("this CPU has no SIMD level named '" + name + "'");
  current_level = static_cast<SimdLevel>(found - names.begin());
}

}  // namespace pgm
