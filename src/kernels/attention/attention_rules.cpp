#include "kernels/attention/attention_rules.h"

#include <cmath>
#include <cstring>

#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

using Head = Attention::Head;

/// In a shorter row, looking for masked ends costs more than skipping them saves.
constexpr int64_t kShortestTrimmed = 96;

/// Whether a key that `keep` or the mask hides is hidden by adding to its score.
bool hides_by_adding(const Attention& a, const Head& head) {
  return head.keep != nullptr ? a.keep_mode != KeepMode::kHides : head.mask != nullptr;
}

/// Without the ends that the mask puts far below another key.
Interval without_low_ends(const Attention& a, const Head& head, int64_t query, const Interval& keys) {
  if (head.mask == nullptr || a.mask.column != 1 || head.fine != nullptr) return keys;
  const float* mask = head.mask + query * a.mask.row;
  const Interval kept = trim_low(mask, keys, -1e30F);
  return kept.size() > 0 && mask[kept.start] > -1e20F ? kept : keys;
}

}  // namespace

Interval range_of(const Attention& a, const Head& head, int64_t query) {
  return overlap({head.starts != nullptr ? head.starts[query * a.starts.row] : 0,
                  head.ends != nullptr ? head.ends[query * a.ends.row] : a.keys},
                 {0, a.keys});
}

Interval readable_keys(const Attention& a, const Head& head) {
  Interval keys = {head.starts != nullptr ? INT64_MAX : 0, head.ends != nullptr ? 0 : a.keys};
  for (int64_t i = 0; head.starts != nullptr && i < a.queries; ++i)
    keys.start = std::min(keys.start, head.starts[i * a.starts.row]);
  for (int64_t i = 0; head.ends != nullptr && i < a.queries; ++i)
    keys.end = std::max(keys.end, head.ends[i * a.ends.row]);
  return overlap(keys, {0, a.keys});
}

VisibleKeys visible_keys(const Attention& a, const Head& head, int64_t query) {
  const Interval keys = range_of(a, head, query);
  if (keys.size() < kShortestTrimmed) return {keys, head.keep != nullptr};
  if (head.keep == nullptr) return {without_low_ends(a, head, query, keys)};
  const uint8_t* keep = head.keep + query * a.keep.row;
  if (a.keep.column == 0) return {keys, *keep == 0};
  const Interval kept = a.keep_mode == KeepMode::kZeroesProduct ? without_low_ends(a, head, query, keys)
                                                                : trim_zeros(keep, keys);
  return {kept, std::memchr(keep + kept.start, 0, kept.size()) != nullptr};
}

bool are_tame(const float* matrix, Attention::Strides strides, const Interval& rows, int64_t size) {
  // The products of two are below 1e17, which leaves room for the head's size and the scale.
  constexpr float kLimit = 0x1p28F;
  matrix += rows.start * strides.row;
  if (rows.size() <= 0) return true;
  if (strides.column == 1) return are_within(kLimit, matrix, rows.size(), size, strides.row);
  if (strides.row == 1) return are_within(kLimit, matrix, size, rows.size(), strides.column);
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (!are_within(kLimit, matrix + i * strides.row, size, 1, strides.column)) return false;
  }
  return true;
}

void SkippedKeys::add(const Head& head, const Interval& queries, const Interval& seen) {
  if (seen.size() == a_.keys) {
    readable_ = seen;
    return;
  }
  constexpr float kLargestScale = 1e6F;
  readable_ = hull(readable_, readable_keys(a_, head));
  seen_ = overlap(seen_, seen);
  if (queries_are_tame_ && hides_by_adding(a_, head))
    queries_are_tame_ = std::abs(a_.scale) < kLargestScale && are_tame(head.q, a_.q, queries, a_.head_size);
}

bool SkippedKeys::are_harmless(const Head& head) const {
  const Interval kept = overlap(seen_, readable_);
  if (kept.size() == readable_.size()) return true;
  // The others are skipped for lying far below the first key that is kept, so that one must be tame too.
  const auto rest_is_tame = [&](const KeyRows& rows) {
    bool is_tame = true;
    for (const Interval& rest :
         {Interval{readable_.start, std::min(kept.start + 1, readable_.end)}, {kept.end, readable_.end}}) {
      for_each_part(a_, rest, INT64_MAX, [&](const Interval& part) {
        is_tame = is_tame && are_tame(rows.at(part.start), rows.strides, {0, part.size()}, rows.size);
      });
    }
    return is_tame;
  };
  return queries_are_tame_ && rest_is_tame(values_of(a_, head)) &&
         (!hides_by_adding(a_, head) || rest_is_tame(keys_of(a_, head)));
}

void adjust_scores(const Attention& a, const Head& head, int64_t query, const VisibleKeys& keys,
                   float* scores) {
  const int64_t count = keys.size();
  if (a.softcap != 0) {
    activate({Activation::Kind::kTanh}, scores, scores, count);
    combine(Arithmetic::kMul, {scores}, {&a.softcap, true}, scores, count);
  }
  const auto drop = [&] {
    const uint8_t* keep = head.keep + query * a.keep.row;
    if (a.keep.column != 0) return apply_keep(a.keep_mode, keep + keys.start, scores, count);
    for (int64_t i = 0; *keep == 0 && i < count; ++i) apply_keep(a.keep_mode, keep, scores + i, 1);
  };
  if (keys.has_holes && a.keep_mode == KeepMode::kZeroesProduct) drop();
  if (head.mask != nullptr) {
    combine(Arithmetic::kAdd, {scores},
            {head.mask + query * a.mask.row + keys.start * a.mask.column, a.mask.column == 0}, scores, count);
  }
  if (head.fine != nullptr) {
    add_grid(
        {head.coarse + query * a.coarse.row, a.coarse.column, head.fine + query * a.fine.row, a.grid_width},
        keys.start, count, scores);
  }
  if (keys.has_holes && a.keep_mode != KeepMode::kZeroesProduct) drop();
}

std::optional<float> total_weight(const Attention& a, const Head& head, int64_t query,
                                  const SoftmaxSum& state) {
  const float sink = head.sink != nullptr ? head.sink[query * a.sink.row] : -INFINITY;
  const float total = sink == INFINITY ? NAN : state.sum + std::exp(sink - state.peak);
  const bool is_zeroed = a.zeroed == Attention::Zeroed::kAnyNaN
                             ? !(total > 0)
                             : a.zeroed != Attention::Zeroed::kNone && total == 0;
  return is_zeroed ? std::nullopt : std::optional(total);
}

int64_t parts_for(int64_t groups, int64_t pieces, int64_t least, const Threads& threads) {
  int64_t parts = least;
  while (groups * parts % threads.count() != 0 && groups * parts < 8 * threads.count() && parts < pieces)
    ++parts;
  return parts;
}

}  // namespace tensorgraft
