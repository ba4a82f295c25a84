// Wall time per stage, summed per thread, for the benchmark's table.
#pragma once

#include <array>
#include <chrono>

namespace pgm {

enum class Stage { pixels, predictor, superpixels, gaussians, pairwise, mixtures, unary, solver, edge };
inline constexpr std::array kStageNames = {"pixels",   "predictor", "superpixels", "gaussians", "pairwise",
                                           "mixtures", "unary",     "solver",      "edge"};

inline thread_local std::array<double, kStageNames.size()> stage_seconds{};

class Stopwatch {
 public:
  explicit Stopwatch(Stage stage) : stage_(stage) {}
  ~Stopwatch() { next(stage_); }

  void next(Stage stage) {
    const auto now = std::chrono::steady_clock::now();
    stage_seconds[static_cast<int>(stage_)] += std::chrono::duration<double>(now - start_).count();
    stage_ = stage;
    start_ = now;
  }

 private:
  Stage stage_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace pgm
