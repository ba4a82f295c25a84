// Run-time choice between the copies of a function that *.simd.cpp files compile per instruction set.
#pragma once

#include <string>
#include <vector>

namespace pgm {

enum class SimdLevel { baseline, avx2, avx512 };

SimdLevel simd_level();
std::string simd_level_name();

// The levels that this build has and this CPU runs, narrowest first. The widest is the default.
std::vector<std::string> simd_levels();
void set_simd_level(const std::string& name);

}  // namespace pgm

// Declares functions that a *.simd.cpp file defines in `namespace pgm::PGM_LEVEL`.
#define PGM_PER_LEVEL(...) \
  namespace baseline {     \
  __VA_ARGS__              \
  }                        \
  namespace avx2 {         \
  __VA_ARGS__              \
  }                        \
  namespace avx512 {       \
  __VA_ARGS__              \
  }

// PGM_DISPATCH(name)(arguments) calls the current level's copy.
#ifdef PGM_ONLY_LEVEL
#define PGM_DISPATCH(...) ::pgm::PGM_ONLY_LEVEL::__VA_ARGS__
#else
#define PGM_DISPATCH(...)                                                       \
  (::pgm::simd_level() == ::pgm::SimdLevel::avx512 ? ::pgm::avx512::__VA_ARGS__ \
   : ::pgm::simd_level() == ::pgm::SimdLevel::avx2 ? ::pgm::avx2::__VA_ARGS__   \
                                                   : ::pgm::baseline::__VA_ARGS__)
#endif
