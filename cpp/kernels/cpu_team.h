// The team (team.h) of the thread pool. For *.simd.cpp files only.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>

#include "core/pool.h"
#include "kernels/run.h"

namespace pgm::PGM_LEVEL {

struct CpuTeam {
  int threads;

  // Calls body(begin, end) over [0, count). Short ranges stay on this thread, as waking the pool costs more.
  template <class Body>
  void ranges(int count, const Body& body) const {
    constexpr int kSerial = 1 << 13, kPartsPerThread = 8;
    const int64_t parts = threads > 1 && count > kSerial ? kPartsPerThread * std::min(threads, 256) : 1;
    parallel_for(parts, threads,
                 [&](int64_t part) { body(int(count * part / parts), int(count * (part + 1) / parts)); });
  }

  template <class Body>
  void each(int count, const Body& body) const {
    ranges(count, [&](int begin, int end) __attribute__((flatten)) {
      const Body local = body;  // no store can alias a copy, so its pointers stay in registers
      for (int i = begin; i < end; ++i) local(i);
    });
  }

  // Serial, because plain increments on one thread outrun atomic ones on several.
  template <class Body>
  void scatter(int count, const Body& body) const {
    CpuTeam{1}.each(count, body);
  }
  static int32_t increment(int32_t* counter) { return (*counter)++; }

  template <class Body>
  uint32_t max(int count, const Body& body) const {
    return reduce(count, body, [](uint32_t a, uint32_t b) { return a > b ? a : b; });
  }

  template <class Body>
  uint32_t sum(int count, const Body& body) const {
    return reduce(count, body, std::plus<uint32_t>());
  }

  static void scan(int32_t* counts, int count) {
    int32_t total = 0;
    for (int i = 0; i < count; ++i) {
      const int32_t own = counts[i];
      counts[i] = total, total += own;
    }
    counts[count] = total;
  }

 private:
  template <class Body, class Combine>
  uint32_t reduce(int count, const Body& body, Combine combine) const {
    std::atomic<uint32_t> total = 0;
    ranges(count, [&](int begin, int end) __attribute__((flatten)) {
      const Body local = body;
      uint32_t part = 0;
      for (int i = begin; i < end; ++i) part = combine(part, local(i));
      for (uint32_t seen = total; !total.compare_exchange_weak(seen, combine(seen, part));) {
      }
    });
    return total;
  }
};

template <class Job>
void run_job(const Job& job, int threads) {
  CpuTeam team{threads};
  job(team);
}

}  // namespace pgm::PGM_LEVEL

#define PGM_CPU_JOB(...) template void run_job(const __VA_ARGS__&, int)
