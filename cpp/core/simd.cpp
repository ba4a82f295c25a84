#include "core/simd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>
#include <string_view>

#include "core/system.h"

namespace pgm {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};

std::atomic<SimdLevel> current_level = SimdLevel::baseline;

}  // namespace

SimdLevel simd_level() { return current_level.load(std::memory_order_relaxed); }

std::string simd_level_name() { return std::string(kNames[static_cast<int>(simd_level())]); }

std::vector<std::string> simd_levels() {
  const VectorSupport support = vector_support();
  // Needing VBMI also leaves out the early CPUs whose clock drops under 512-bit work.
  const bool runs[] = {true, support.avx2, support.avx512};
  std::vector<std::string> names;
  for (int level = 0; level < std::ssize(kNames); ++level) {
#ifdef PGM_ONLY_LEVEL
    if (static_cast<SimdLevel>(level) != SimdLevel::PGM_ONLY_LEVEL) continue;
#endif
    if (runs[level]) names.emplace_back(kNames[level]);
  }
  if (names.empty())
    throw std::runtime_error("pgmcore was built for another computer's CPU; install it again");
  return names;
}

void set_simd_level(const std::string& name) {
  const auto names = simd_levels();
  if (std::ranges::find(names, name) == names.end())
    throw std::invalid_argument("this CPU has no SIMD level named '" + name + "'");
  current_level = static_cast<SimdLevel>(std::ranges::find(kNames, name) - kNames.begin());
}

}  // namespace pgm
