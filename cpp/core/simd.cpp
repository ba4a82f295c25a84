#include "core/simd.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>

#include "core/system.h"

namespace pgm {
namespace {

std::atomic<SimdLevel> current_level = static_cast<SimdLevel>(simd_levels().size() - 1);

}  // namespace

SimdLevel simd_level() { return current_level.load(std::memory_order_relaxed); }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names{"baseline"};
#ifdef PGM_HAS_AVX
  const VectorSupport support = vector_support();
  if (support.avx2) names.push_back("avx2");
  // Needing VBMI also leaves out the early CPUs whose clock drops under 512-bit work.
  if (support.avx512) names.push_back("avx512");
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
