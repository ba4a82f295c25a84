#include "graph/regions.h"

#include <bit>
#include <numeric>

namespace pgm {
namespace {

using Quad = float __attribute__((vector_size(16)));

void measure(const Superpixels& superpixels, const Planes<float>& lab, Regions& regions) {
  // Sums are taken about the seed's colour and place, or float32 would cancel.
  struct Sums {
    Quad origin, first, squares, products;
  };
  const int count = static_cast<int>(superpixels.seeds.size());
  const Plane<int32_t>& labels = superpixels.labels;
  Plane<Sums> storage(count, 1);
  Sums* sums = storage.data();
  for (int i = 0; i < count; ++i) {
    const auto [x, y] = superpixels.seeds[i];
    sums[i] = Sums{Quad{lab[0][y][x], lab[1][y][x], lab[2][y][x], float(x)}, Quad{}, Quad{}, Quad{}};
  }
  for (int y = 0; y < labels.height(); ++y) {
    const int32_t* label = labels[y];
    const float *lightness = lab[0][y], *a = lab[1][y], *b = lab[2][y];
    const Quad one{0, 0, 0, 1}, row{0, 0, 0, float(y)};
    for (int x = 0, width = labels.width(); x < width; ++x) {
      Sums& sum = sums[label[x]];
      const Quad d = Quad{lightness[x], a[x], b[x], float(x)} - sum.origin, colour = d * (1 - one);
      sum.first += d;
      sum.squares += colour * colour + one;
      sum.products += colour * __builtin_shufflevector(colour, colour, 1, 2, 0, 3) + row;
    }
  }
  regions.places.resize(count), regions.gaussians.resize(count), regions.prepared.resize(count);
  for (int i = 0; i < count; ++i) {
    const float cells = sums[i].squares[3];
    const Quad mean = sums[i].first / cells, squares = sums[i].squares / cells,
               products = sums[i].products / cells;
    regions.places[i] = {cells, sums[i].origin[3] + mean[3] + 0.5f, products[3] + 0.5f, false};
    Gaussian& gaussian = regions.gaussians[i];
    for (int c = 0; c < 3; ++c) {
      const int next = (c + 1) % 3;
      gaussian.mean[c] = sums[i].origin[c] + mean[c];
      gaussian.covariance[c][c] = squares[c] - mean[c] * mean[c] + 1;
      gaussian.covariance[c][next] = gaussian.covariance[next][c] = products[c] - mean[c] * mean[next];
    }
  }
  prepare_gaussians(regions.gaussians, regions.prepared.data());
  for (int y = 0; y < labels.height(); ++y) {
    const int step = y == 0 || y == labels.height() - 1 ? 1 : std::max(1, labels.width() - 1);
    for (int x = 0; x < labels.width(); x += step) regions.places[labels[y][x]].on_rim = true;
  }
}

std::vector<Contact> find_contacts(const Plane<int32_t>& labels, const Plane<uint8_t>& gradient, int count) {
  // The graph is planar, so it has fewer than 3 edges a node and the table stays sparse.
  const int bits = std::bit_width(16u * count);
  Plane<int32_t> table(1 << bits, 1, -1), crossings(labels.width(), 1);
  int32_t *slots = table.data(), *crossing = crossings.data();
  std::vector<Contact> contacts;
  contacts.reserve(3 * count);
  const auto scan = [&](const int32_t* here, const int32_t* there, const uint8_t* level,
                        const uint8_t* level_there, int width) {
    int found = 0;
    for (int x = 0; x < width; ++x) crossing[found] = x, found += here[x] != there[x];
    for (int k = 0; k < found; ++k) {
      const int x = crossing[k], first = std::min(here[x], there[x]), second = here[x] + there[x] - first;
      uint32_t slot = (first * 0x9e3779b1u + second * 0x85ebca6bu) >> (32 - bits);
      for (;; slot = (slot + 1) & ((1u << bits) - 1)) {
        if (slots[slot] < 0) {
          slots[slot] = static_cast<int32_t>(contacts.size());
          contacts.push_back({first, second, 0, 0});
        }
        Contact& contact = contacts[slots[slot]];
        if (contact.first != first || contact.second != second) continue;
        contact.length += 1, contact.gradient += level[x] + level_there[x];
        break;
      }
    }
  };
  for (int y = 0; y < labels.height(); ++y) {
    scan(labels[y], labels[y] + 1, gradient[y], gradient[y] + 1, labels.width() - 1);
    if (y > 0) scan(labels[y - 1], labels[y], gradient[y - 1], gradient[y], labels.width());
  }
  for (Contact& contact : contacts) contact.gradient /= 2 * contact.length;
  return contacts;
}

void link(Regions& regions) {
  auto& start = regions.row_start;
  start.assign(regions.size() + 1, 0);
  for (const Contact& contact : regions.contacts) ++start[contact.first + 1], ++start[contact.second + 1];
  std::partial_sum(start.begin(), start.end(), start.begin());
  regions.neighbour.resize(start.back()), regions.contact_of.resize(start.back());
  std::vector<int32_t> next = start;
  for (int index = 0; index < std::ssize(regions.contacts); ++index) {
    const auto add = [&](int from, int to) {
      regions.neighbour[next[from]] = to;
      regions.contact_of[next[from]++] = index;
    };
    const Contact& contact = regions.contacts[index];
    add(contact.first, contact.second), add(contact.second, contact.first);
  }
}

}  // namespace

Regions describe_regions(const Superpixels& superpixels, const Planes<float>& lab,
                         const Plane<uint8_t>& gradient) {
  Regions regions;
  measure(superpixels, lab, regions);
  regions.contacts = find_contacts(superpixels.labels, gradient, regions.size());
  link(regions);
  return regions;
}

}  // namespace pgm
