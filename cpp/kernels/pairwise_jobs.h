#pragma once

#include "kernels/gaussian_kl_jobs.h"
#include "kernels/pairwise.h"
#include "maths/pairwise.h"

namespace pgm {

template <int kFixed, class T>
struct NeighbourJob {
  Graph graph;
  RecordLayout<kFixed> layout;
  const T* records;
  int neighbours;
  float* divergence;
  uint8_t* kept;
  uint64_t* cutoff;  // work, for each node

  int64_t size() const { return graph.nodes; }

  template <class List>
  void arrays(List& list) {
    graph.arrays(list);
    list.in(records, size() * layout.size());
    list.out(divergence, graph.entries());
    list.out(kept, graph.entries());
    list.work(cutoff, graph.nodes);
  }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    team.each(graph.nodes, [=, *this](int i) { rank_row(team, *this, i); });
    team.each(graph.nodes, [*this](int i) {
      const uint64_t own = cutoff[i];
      for (int e = graph.row_start[i], end = graph.row_start[i + 1]; e < end; ++e) {
        const int j = graph.neighbour[e];
        kept[e] = (similarity_key(divergence[e], j) <= own) | (similarity_key(divergence[e], i) <= cutoff[j]);
      }
    });
  }
};

// Fills a node's divergences and its cutoff. The CPU has a SIMD overload for colours.
template <class Team, int kFixed, class T>
PGM_STEPS void rank_row(const Team&, const NeighbourJob<kFixed, T>& job, int node) {
  const int begin = job.graph.row_start[node], degree = job.graph.row_start[node + 1] - begin;
  const int32_t* neighbour = job.graph.neighbour + begin;
  for (int k = 0; k < degree; ++k)
    job.divergence[begin + k] = pair_kl(job.layout, job.records, node, neighbour[k]);
  job.cutoff[node] = cutoff_key(job.divergence + begin, neighbour, degree, job.neighbours);
}

struct WeightJob : WeightProblem {
  int64_t size() const { return graph.nodes; }

  template <class List>
  void arrays(List& list) {
    graph.arrays(list);
    list.in(divergence, graph.entries());
    list.in(kept, graph.entries());
    list.in(labels, graph.nodes);
    list.out(same, graph.entries());
    list.out(differ, graph.entries());
  }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const float bb = decay_rate(bandwidth[0]), bf = decay_rate(bandwidth[1]), ff = decay_rate(bandwidth[2]);
    if (labels) {
      team.each(graph.nodes, [=, *this](int i) {
        const float rate[2] = {labels[i] ? bf : bb, labels[i] ? ff : bf};
        for (int e = graph.row_start[i], end = graph.row_start[i + 1]; e < end; ++e)
          same[e] = divergence[e] * rate[labels[graph.neighbour[e]] != 0];
      });
    }
    // Each device has its own loop: SIMD vectors on one, threads on the other.
    weigh_entries(team, *this, labels ? same : divergence, labels ? 1.f : bb);
  }
};

// Turns a list of edges into a Graph with sorted rows.
struct GraphJob {
  int32_t nodes, edge_count;
  const int64_t* edges;
  int32_t *row_start, *neighbour;  // out: nodes + 1 and 2 * edge_count
  int32_t *cursor, *distinct;      // work, of the same sizes
  Fault* fault;                    // index: the first edge out of range

  int64_t size() const { return nodes + int64_t(edge_count) / 4; }

  // Shell sort, which on short rows is insertion sort. Moves the distinct values to the front, and counts
  // them.
  PGM_FORMULA static int sort_distinct(int32_t* row, int length) {
    int gap = 1;
    while (gap < length / 9) gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
      for (int i = gap; i < length; ++i) {
        const int32_t value = row[i];
        int place = i;
        for (; place >= gap && row[place - gap] > value; place -= gap) row[place] = row[place - gap];
        row[place] = value;
      }
    }
    int kept = 0;
    for (int i = 0, previous = -1; i < length; ++i)
      if (row[i] != previous) row[kept++] = previous = row[i];
    return kept;
  }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const auto out_of_range = [*this](int64_t e) {
      return (uint64_t(edges[2 * e]) >= uint64_t(nodes)) | (uint64_t(edges[2 * e + 1]) >= uint64_t(nodes));
    };
    publish(team, fault, Fault{});
    if (find_fault(team, edge_count, 1, fault, out_of_range)) return;
    team.each(nodes, [*this](int i) { cursor[i] = 0; });
    team.scatter(edge_count, [*this](int64_t e) {
      const int32_t i = edges[2 * e], j = edges[2 * e + 1];
      if (i != j) Team::increment(cursor + i), Team::increment(cursor + j);
    });
    team.scan(cursor, nodes);
    team.each(nodes + 1, [*this](int i) { row_start[i] = cursor[i]; });
    team.scatter(edge_count, [*this](int64_t e) {
      const int32_t i = edges[2 * e], j = edges[2 * e + 1];
      if (i == j) return;
      neighbour[Team::increment(cursor + i)] = j;
      neighbour[Team::increment(cursor + j)] = i;
    });
    // Sorted, distinct edges fill each row in order. Then every descent is at the start of a row.
    const auto descends = [*this](int e) { return uint32_t(neighbour[e] >= neighbour[e + 1]); };
    const int entries = row_start[nodes];
    const uint32_t at_row_starts = team.sum(nodes, [=, *this](int i) {
      return row_start[i] > 0 && row_start[i] < row_start[i + 1] ? descends(row_start[i] - 1) : 0;
    });
    if (!entries || team.sum(entries - 1, descends) == at_row_starts) return;

    team.each(nodes, [*this](int i) {
      cursor[i] = sort_distinct(neighbour + row_start[i], row_start[i + 1] - row_start[i]);
    });
    team.scan(cursor, nodes);
    team.each(nodes, [*this](int i) {
      const int32_t* from = neighbour + row_start[i];
      for (int e = cursor[i], end = cursor[i + 1]; e < end; ++e) distinct[e] = *from++;
    });
    team.each(cursor[nodes], [*this](int e) { neighbour[e] = distinct[e]; });
    team.each(nodes + 1, [*this](int i) { row_start[i] = cursor[i]; });
  }
};

// Eq. 13: the median divergence over all pairs of two or more Gaussians, or over a fixed sample of them.
template <int kFixed, class T>
struct BandwidthJob {
  static constexpr int kSamples = 3001;

  RecordLayout<kFixed> layout;
  const T* records;
  int32_t nodes;
  float* sample;  // work: kSamples
  float* median;

  int64_t size() const { return kSamples; }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const int64_t pairs = int64_t(nodes) * (nodes - 1) / 2;
    const int count = pairs < kSamples ? int(pairs) : kSamples;
    team.each(count, [=, *this](uint32_t k) {
      // Pair k is a node and the one `gap` places on, round the circle. A sample steps both by irrational
      // fractions of their ranges, which spreads it more evenly than random draws would.
      uint32_t i = uint64_t(k * 3242174889u) * nodes >> 32;
      uint32_t gap = 1 + (uint64_t(k * 2447445414u) * (nodes - 1) >> 32);
      if (pairs == count) i = k % nodes, gap = 1 + k / nodes;
      sample[k] = pair_kl(layout, records, i, i + gap < uint32_t(nodes) ? i + gap : i + gap - nodes);
    });
    const float upper = select_rank(team, sample, count, count / 2);
    const float lower = count % 2 ? upper : select_rank(team, sample, count, count / 2 - 1);
    publish(team, median, lower / 2 + upper / 2);
  }
};

// Writes each kept entry as a 2 x 2 block of Eq. 15.
struct ExpandJob {
  WeightProblem weights;
  PairwiseMatrix matrix;
  int32_t* kept_start;  // work: nodes + 1

  int64_t size() const { return weights.graph.nodes; }

  template <class Team>
  PGM_STEPS void operator()(Team& team) const {
    const Graph graph = weights.graph;
    const int width = matrix.repulsion ? 2 : 1;
    team.each(graph.nodes, [=, *this](int i) {
      int count = 0;
      for (int e = graph.row_start[i], end = graph.row_start[i + 1]; e < end; ++e) count += weights.kept[e];
      kept_start[i] = count * width;
    });
    team.scan(kept_start, graph.nodes);
    publish(team, matrix.row_start + 2 * graph.nodes, 2 * kept_start[graph.nodes]);
    team.each(graph.nodes, [=, *this](int i) {
      const int first = 2 * kept_start[i], length = kept_start[i + 1] - kept_start[i];
      matrix.row_start[2 * i] = first, matrix.row_start[2 * i + 1] = first + length;
      int32_t* columns = matrix.columns + first;
      float* values = matrix.values + first;
      // A dropped entry is written too, and then overwritten: cheaper than a branch that cannot be predicted.
      for (int e = graph.row_start[i], k = 0; k < length; k += width * weights.kept[e++]) {
        const int32_t column = 2 * graph.neighbour[e];
        const float same = weights.same[e];
        columns[k] = column, columns[length + k + width - 1] = column + 1;
        values[k] = values[length + k + width - 1] = same;
        if (width == 1) continue;
        columns[k + 1] = column + 1, columns[length + k] = column;
        values[k + 1] = values[length + k] = weights.differ[e];
      }
    });
  }
};

}  // namespace pgm
