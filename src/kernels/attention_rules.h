#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/attention.h"
#include "kernels/mask_math.h"
#include "kernels/row_math.h"

// What the two ways of running attention have in common.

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

VisibleKeys visible_keys(const Attention& a, const Attention::Head& head, int64_t query);

/// What the products of queries and keys are multiplied by, ahead of the tanh if there is a cap.
inline float product_scale(const Attention& a) { return a.softcap != 0 ? a.scale / a.softcap : a.scale; }

/// What one query's weighted values are divided by, or nothing if its result is zeros.
std::optional<float> total_weight(const Attention& a, const Attention::Head& head, int64_t query,
                                  const SoftmaxSum& state);

/// Into how many parts, at least `least`, each group's `pieces` of work go. Each part reads the keys again,
/// so they are only as many as are needed to keep the threads even.
int64_t parts_for(int64_t groups, int64_t pieces, int64_t least, const Threads& threads);

/// Attention for queries enough to fill vectors.
void attend_by_panels(const Attention& a, FunctionRef<Attention::Head(int64_t)> locate,
                      const Threads& threads);

}  // namespace tensorgraft
