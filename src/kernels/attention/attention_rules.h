#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/attention/attention.h"
#include "kernels/vector/mask_math.h"
#include "kernels/vector/row_math.h"

// What the ways of running attention have in common. The two quick ones skip masked keys, drop the tiniest
// weights and divide last. That changes only the rounding while the numbers are tame, so they check, and
// leave any other row to the plain way.

namespace tensorgraft {

/// For a query that sees no key. The peak is finite, so that a sink of -inf adds zero and not NaN.
inline constexpr SoftmaxSum kEmptySoftmax = {std::numeric_limits<float>::lowest(), 0};

/// The keys that count for one query.
struct VisibleKeys : Interval {
  bool has_holes = false;  ///< Whether `keep` may hide some of them.
};

inline Interval overlap(const Interval& a, const Interval& b) {
  const int64_t start = std::clamp(a.start, b.start, b.end);
  return {start, std::clamp(a.end, start, b.end)};
}

/// The smallest interval that holds both.
inline Interval hull(const Interval& a, const Interval& b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  return {std::min(a.start, b.start), std::max(a.end, b.end)};
}

/// A head's keys, or its values.
struct KeyRows {
  const float* data;
  const int64_t* pieces;
  int64_t piece_length;
  int64_t piece_stride;
  Attention::Strides strides;
  int64_t size;

  /// The rest of the key's piece follows it.
  const float* at(int64_t key) const {
    if (pieces == nullptr) return data + key * strides.row;
    return data + pieces[key / piece_length] * piece_stride + key % piece_length * strides.row;
  }
};

inline KeyRows keys_of(const Attention& a, const Attention::Head& head) {
  return {head.k, head.k_pieces, a.pieces.length, a.pieces.k_stride, a.k, a.head_size};
}

inline KeyRows values_of(const Attention& a, const Attention::Head& head) {
  return {head.v, head.v_pieces, a.pieces.length, a.pieces.v_stride, a.v, a.value_size};
}

/// The keys from `start` up to `end`, but at most `most`, and only those in one piece.
inline Interval part_from(const Attention& a, int64_t start, int64_t end, int64_t most = INT64_MAX) {
  if (a.pieces.length > 0) most = std::min(most, a.pieces.length - start % a.pieces.length);
  return {start, start + std::clamp<int64_t>(end - start, 0, most)};
}

/// Calls `visit` with each of those parts of `keys`.
template <class Visit>
void for_each_part(const Attention& a, const Interval& keys, int64_t most, Visit visit) {
  for (Interval part = {0, keys.start}; part.end < keys.end;)
    visit(part = part_from(a, part.end, keys.end, most));
}

VisibleKeys visible_keys(const Attention& a, const Attention::Head& head, int64_t query);

/// The keys from a query's start up to its end.
Interval range_of(const Attention& a, const Attention::Head& head, int64_t query);

/// The keys that the head may read: from its queries' first start up to their last end.
Interval readable_keys(const Attention& a, const Attention::Head& head);

/// Whether these rows of `size` floats are so small that no product of them rivals a mask of -1e30, and no
/// weight of 1e-31 makes them count.
bool are_tame(const float* matrix, Attention::Strides strides, const Interval& rows, int64_t size);

/// The keys that some queries, which have the same keys and values, would leave out.
class SkippedKeys {
 public:
  explicit SkippedKeys(const Attention& a) : a_(a), seen_{0, a.keys} {}

  /// Notes that each of `queries` reads the `seen` keys at least.
  void add(const Attention::Head& head, const Interval& queries, const Interval& seen);
  /// Whether the rest would change no result. The head is any of those that were added.
  bool are_harmless(const Attention::Head& head) const;

 private:
  const Attention& a_;
  Interval readable_;
  Interval seen_;
  bool queries_are_tame_ = true;
};

/// Turns one query's scaled products with `keys` into scores, but for the keys outside its range.
void adjust_scores(const Attention& a, const Attention::Head& head, int64_t query, const VisibleKeys& keys,
                   float* scores);

/// Works out one query's result step by step, as the formula has it. Uses `thread_scratch`.
void attend_plainly(const Attention& a, const Attention::Head& head, int64_t query);

/// What the products of queries and keys are multiplied by, ahead of the tanh if there is a cap.
inline float product_scale(const Attention& a) { return a.softcap != 0 ? a.scale / a.softcap : a.scale; }

/// What one query's weighted values are divided by, or nothing if its result is zeros.
std::optional<float> total_weight(const Attention& a, const Attention::Head& head, int64_t query,
                                  const SoftmaxSum& state);

/// Into how many parts, at least `least`, each group's `pieces` of work go. Each part reads the keys again,
/// so they are only as many as are needed to keep the threads even.
int64_t parts_for(int64_t groups, int64_t pieces, int64_t least, const Threads& threads);

/// Attention for a few queries, with contiguous rows of values, and contiguous rows or columns of keys.
void attend_by_spans(const Attention& a, FunctionRef<Attention::Head(int64_t)> locate,
                     const Threads& threads);

/// Attention for queries enough to fill vectors.
void attend_by_panels(const Attention& a, FunctionRef<Attention::Head(int64_t)> locate,
                      const Threads& threads);

}  // namespace tensorgraft
