// One node's share of a solver step (kernels/marginals.h has the formulas).
//
// The per-node solvers keep the spin s = 2 p - 1. It rounds foreground and background alike, never becomes
// subnormal, and leaves one product for each entry: 2 F = sum(ff + fb) + sum((ff - fb) s), and so on.
#pragma once

#include "core/compare.h"

namespace pgm {

// The probabilities of an entry (i, j), with i's label first.
template <class Value>
struct Block {
  Value ff, fb, bf, bb;

  PGM_FORMULA bool depends_on_label() const { return (ff != bb) | (fb != bf); }
};

// What stays the same from step to step. A clamped node has only `fallback`, and no entries.
template <class Value>
struct NodeTerms {
  Value foreground_base, background_base;  // sum(ff + fb), sum(bb + bf)
  Value foreground_own, background_own;    // the diagonal of lambda^2 C
  Value fallback;                          // the spin where nothing pulls either way
};

template <class Value>
PGM_FORMULA NodeTerms<Value> unary_terms(Value unary, Value clamp, float unary_weight) {
  const Value foreground = clamp == 0 ? unary * unary_weight : Value{};
  const Value background = clamp == 0 ? (1 - unary) * unary_weight : Value{};
  return {Value{}, Value{}, foreground * foreground, background * background,
          clamp == 0 ? 2 * unary - 1 : clamp};
}

// The pulls are sum((ff - fb) s) and sum((bb - bf) s) over the node's entries.
template <class Value>
PGM_FORMULA Value next_spin(const NodeTerms<Value>& terms, Value spin, Value foreground_pull,
                            Value background_pull, bool reweight) {
  Value foreground =
      positive_part(terms.foreground_base + foreground_pull) + terms.foreground_own * (1 + spin);
  Value background =
      positive_part(terms.background_base - background_pull) + terms.background_own * (1 - spin);
  if (reweight) foreground *= 1 + spin, background *= 1 - spin;
  const Value total = foreground + background;
  return total > 0 ? (foreground - background) / total : terms.fallback;
}

// One node's part of the eigenvector of "sgm". It is kept in double precision, because the vector shrinks
// fast away from its peak.
template <class Value>
struct LabelMass {
  Value foreground, background;

  template <class Weight>
  PGM_FORMULA void add(Block<Weight> block, LabelMass other) {
    foreground += block.ff * other.foreground + block.fb * other.background;
    background += block.bf * other.foreground + block.bb * other.background;
  }

  // Scales the mass, and removes that of a label which the clamp rules out.
  PGM_FORMULA LabelMass allowed(Value clamp, double scale) const {
    return {clamp < 0 ? Value{} : foreground * scale, clamp > 0 ? Value{} : background * scale};
  }

  PGM_FORMULA Value total() const { return foreground + background; }
  PGM_FORMULA Value probability(Value fallback) const {
    return total() > 0 ? foreground / total() : fallback;
  }
};

// What the next product is multiplied by, to keep the vector in range.
PGM_FORMULA double rescaling(float largest_total) { return 1 / (largest_total + 1e-30); }

template <class Value>
PGM_FORMULA Value unless_clamped(Value probability, Value clamp) {
  return clamp == 0 ? probability : (1 + clamp) / 2;
}

}  // namespace pgm
