#include "edge/specks.h"

#include <numeric>
#include <span>
#include <vector>

#include "core/runs.h"

namespace pgm::PGM_LEVEL {
namespace {

struct LabelRun : Run {
  bool foreground;
};

LabelRun run_from(const Logits& logits, int start, int y) {
  const auto end = [&](const auto& stops) { return find_in_row(logits[y], start, logits.width(), stops); };
  if (logits[y][start] > 0) return {{y, start, end([](auto logit) { return logit <= 0; })}, true};
  return {{y, start, end([](auto logit) { return logit > 0; })}, false};
}

struct Parts {
  std::vector<LabelRun> runs;
  std::vector<int> part;  // For each run, the index of the run that stands for its part.
};

Parts connected_parts(const Logits& logits) {
  // Union-find over the runs of each row.
  std::vector<LabelRun> runs;
  std::vector<int> parent;
  const auto root = [&](int run) {
    while (parent[run] != run) {
      parent[run] = parent[parent[run]];
      run = parent[run];
    }
    return run;
  };
  int above = 0;  // The first run of the previous row that can still touch the current one.
  for (int y = 0; y < logits.height(); ++y) {
    const int first = static_cast<int>(runs.size());
    for (int x = 0; x < logits.width(); x = runs.back().x1) runs.push_back(run_from(logits, x, y));
    parent.resize(runs.size());
    std::iota(parent.begin() + first, parent.end(), first);
    for (int run = first; run < std::ssize(runs); ++run) {
      // The object also connects across corners, which keeps a diagonal line whole.
      const int corner = runs[run].foreground;
      while (above < first && runs[above].x1 < runs[run].x0) ++above;
      for (int other = above; other < first && runs[other].x0 < runs[run].x1 + corner; ++other) {
        if (runs[other].foreground == runs[run].foreground && runs[other].x1 + corner > runs[run].x0)
          parent[root(run)] = root(other);
      }
    }
    above = first;
  }
  for (int run = 0; run < std::ssize(runs); ++run) parent[run] = root(run);
  return {std::move(runs), std::move(parent)};
}

std::span<int8_t> pixels(Logits& logits, const Run& run) {
  return {logits[run.y] + run.x0, size_t(run.x1 - run.x0)};
}

// Gives the run the other label, with little confidence.
void flip(Logits& logits, const LabelRun& run) {
  std::ranges::fill(pixels(logits, run), run.foreground ? -4 : 4);
}

}  // namespace

void remove_specks(Logits& logits, float least_evidence) {
  const auto [runs, part] = connected_parts(logits);
  const float enough = least_evidence * kLogitScale;
  std::vector<int64_t> evidence(runs.size());
  for (size_t run = 0; run < runs.size(); ++run) {
    int64_t& sum = evidence[part[run]];
    const auto row = pixels(logits, runs[run]);
    if (sum < enough) sum += std::abs(std::accumulate(row.begin(), row.end(), int64_t{0}));
  }
  for (size_t run = 0; run < runs.size(); ++run) {
    if (evidence[part[run]] < enough) flip(logits, runs[run]);
  }
}

void remove_unmarked_parts(Logits& logits) {
  const auto [runs, part] = connected_parts(logits);
  const auto is_marked = [](auto logit) { return logit == kCertain; };
  std::vector<uint8_t> marked(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    const LabelRun& run = runs[i];
    if (run.foreground && !marked[part[i]])
      marked[part[i]] = find_in_row(logits[run.y], run.x0, run.x1, is_marked) < run.x1;
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].foreground && !marked[part[i]]) flip(logits, runs[i]);
  }
}

void reject_doubted_parts(const Logits& shown, Logits& proposal, Box place) {
  constexpr int8_t kSureOfIt = 3 * kLogitScale;
  struct Part {
    int64_t area = 0;
    int64_t sure = 0;
    int8_t lowest = kCertain;
    int8_t highest = -kCertain;
  };
  const auto [runs, part_of] = connected_parts(shown);
  const auto proposed = [&](const Run& run) {
    return pixels(proposal, {run.y - place.y0, run.x0 - place.x0, run.x1 - place.x0});
  };
  std::vector<Part> parts(runs.size());
  int64_t area = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!runs[i].foreground) continue;
    Part& part = parts[part_of[i]];
    part.area += runs[i].x1 - runs[i].x0;
    area += runs[i].x1 - runs[i].x0;
    if (place.joined(runs[i].box()) != place) part.highest = kCertain;
    if (part.highest == kCertain) continue;
    Part sums = part;  // A local copy lets the loop vectorise.
    for (const int8_t logit : proposed(runs[i])) {
      sums.sure += logit >= kSureOfIt;
      sums.lowest = std::min(sums.lowest, logit);
      sums.highest = std::max(sums.highest, logit);
    }
    part = sums;
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    const Part& part = parts[part_of[i]];
    const bool only_struck_out = part.lowest == -kCertain && part.highest < kCertain;
    if (!only_struck_out || part.sure > 0.15 * part.area || part.area > 0.6 * area) continue;
    for (int8_t& logit : proposed(runs[i])) logit = std::min<int8_t>(logit, -kSureOfIt);
  }
}

}  // namespace pgm::PGM_LEVEL
