#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "core/memory.h"
#include "core/shape.h"
#include "kernels/attention_rules.h"
#include "kernels/score_math.h"
#include "kernels/vector_math.h"

namespace tensorgraft {
namespace {

using Head = Attention::Head;

/// So many queries, from the heads of one group, share a pass over the keys and values.
constexpr int64_t kMostSharing = 8;
/// The keys that they take in turn: 16 KB with heads of 64, which stays in the first-level cache.
constexpr int64_t kSharedKeys = 64;

/// In a shorter row, looking for masked ends costs more than skipping them saves.
constexpr int64_t kShortestTrimmed = 96;

constexpr int64_t kLine = kAlignment / sizeof(float);

/// Turns one query's scaled products with `keys` into scores, but for the keys that are not visible.
void adjust_scores(const Attention& a, const Head& head, int64_t query, const VisibleKeys& keys,
                   float* scores) {
  const int64_t count = keys.size();
  if (a.softcap != 0) {
    activate({Activation::Kind::kTanh}, scores, scores, count);
    combine(Arithmetic::kMul, {scores}, {&a.softcap, true}, scores, count);
  }
  if (head.mask != nullptr) {
    combine(Arithmetic::kAdd, {scores},
            {head.mask + query * a.mask.row + keys.start * a.mask.column, a.mask.column == 0}, scores, count);
  }
  if (head.fine != nullptr) {
    add_grid(
        {head.coarse + query * a.coarse.row, a.coarse.column, head.fine + query * a.fine.row, a.grid_width},
        keys.start, count, scores);
  }
  if (keys.has_holes) hide_scores(head.keep + query * a.keep.row + keys.start, scores, count);
}

/// Divides one query's weighted values by the sum of the weights.
void finish_row(const Attention& a, const Head& head, int64_t query, const SoftmaxSum& state) {
  float* out = head.out + query * a.out.row;
  if (const std::optional<float> total = total_weight(a, head, query, state)) {
    const float factor = 1 / *total;
    combine(Arithmetic::kMul, {out}, {&factor, true}, out, a.value_size);
  } else {
    std::fill_n(out, a.value_size, 0.0F);
  }
}

void finish_row_without_keys(const Attention& a, const Head& head, int64_t query) {
  std::fill_n(head.out + query * a.out.row, a.value_size, 0.0F);
  finish_row(a, head, query, kEmptySoftmax);
}

/// A query that meets its keys and values where they lie.
struct LoneQuery {
  Head head;
  int64_t query;
  VisibleKeys keys;
  float* scores;  ///< Starts at key 0.
  SoftmaxSum state;

  void score(const Attention& a, const Interval& part) const {
    const float* q = head.q + query * a.q.row;
    const float* k = head.k + part.start * a.k.row;
    float* to = scores + part.start;
    const float scale = product_scale(a);
    if (a.k.column == 1) return dot_rows(q, k, part.size(), a.head_size, a.k.row, scale, to);
    weigh_rows(q, k, a.head_size, part.size(), a.k.column, to);
    combine(Arithmetic::kMul, {to}, {&scale, true}, to, part.size());
  }

  void weigh(const Attention& a, const Interval& part, float* spare) const {
    float* out = head.out + query * a.out.row;
    const bool is_first = part.start == keys.start;
    weigh_rows(scores + part.start, head.v + part.start * a.v.row, part.size(), a.value_size, a.v.row,
               is_first ? out : spare);
    if (!is_first) combine(Arithmetic::kAdd, {out}, {spare}, out, a.value_size);
  }
};

/// The queries numbered from `first` up to `last` over all heads. They have the same keys and values.
void attend_in_place(const Attention& a, FunctionRef<Head(int64_t)> locate, int64_t first, int64_t last) {
  std::array<LoneQuery, kMostSharing> room;
  const std::span<LoneQuery> rows(room.data(), last - first);
  const int64_t stride = round_up(a.keys, kLine);
  auto* memory =
      reinterpret_cast<float*>(thread_scratch(((last - first) * stride + a.value_size) * sizeof(float)));
  Interval all;
  for (LoneQuery& row : rows) {
    row.head = locate(first / a.queries);
    row.query = first++ % a.queries;
    row.keys = visible_keys(a, row.head, row.query);
    row.scores = std::exchange(memory, memory + stride);
    all = hull(all, row.keys);
  }
  const auto for_each_part = [&](auto visit) {
    const int64_t step = rows.size() == 1 ? a.keys : kSharedKeys;
    for (int64_t key = all.start; key < all.end; key += step) {
      for (const LoneQuery& row : rows) {
        if (const Interval part = overlap({key, key + step}, row.keys); part.size() > 0) visit(row, part);
      }
    }
  };
  for_each_part([&](const LoneQuery& row, const Interval& part) { row.score(a, part); });
  for (LoneQuery& row : rows) {
    if (row.keys.size() == 0) continue;
    float* scores = row.scores + row.keys.start;
    adjust_scores(a, row.head, row.query, row.keys, scores);
    row.state = exponentiate_row(scores, row.keys.size());
  }
  for_each_part([&](const LoneQuery& row, const Interval& part) { row.weigh(a, part, memory); });
  for (const LoneQuery& row : rows) {
    row.keys.size() > 0 ? finish_row(a, row.head, row.query, row.state)
                        : finish_row_without_keys(a, row.head, row.query);
  }
}

}  // namespace

VisibleKeys visible_keys(const Attention& a, const Head& head, int64_t query) {
  const Interval keys = overlap({head.starts != nullptr ? head.starts[query * a.starts.row] : 0,
                                 head.ends != nullptr ? head.ends[query * a.ends.row] : a.keys},
                                {0, a.keys});
  if (head.keep != nullptr) {
    const uint8_t* keep = head.keep + query * a.keep.row;
    if (a.keep.column == 0) return {*keep != 0 ? keys : Interval()};
    if (keys.size() < kShortestTrimmed) return {keys, true};
    const Interval kept = trim_zeros(keep, keys);
    return {kept, std::memchr(keep + kept.start, 0, kept.size()) != nullptr};
  }
  if (head.mask != nullptr && a.mask.column == 1 && head.fine == nullptr && keys.size() >= kShortestTrimmed) {
    // Such keys have no weight only if another is far above them.
    const float* mask = head.mask + query * a.mask.row;
    const Interval kept = trim_low(mask, keys, -1e30F);
    if (kept.size() > 0 && mask[kept.start] > -1e20F) return {kept};
  }
  return {keys};
}

std::optional<float> total_weight(const Attention& a, const Head& head, int64_t query,
                                  const SoftmaxSum& state) {
  const float total =
      state.sum + (head.sink != nullptr ? std::exp(head.sink[query * a.sink.row] - state.peak) : 0);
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

void Attention::run(FunctionRef<Head(int64_t)> locate, const Threads& threads) const {
  const int64_t cost = keys * (head_size + value_size) / 4 + 4 * keys;
  const int64_t groups = heads / group;
  // Panels hold a query in each lane, so a few are quicker one at a time.
  if (queries < std::max<int64_t>(4, vector_lanes() / 2) && (k.column == 1 || k.row == 1) && v.column == 1) {
    const int64_t rows = group * queries;
    const int64_t parts = parts_for(groups, rows, divide_up(rows, kMostSharing), threads);
    threads.for_ranges(groups * parts, 4 * cost * rows / parts, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        attend_in_place(*this, locate, rows * task / parts, rows * (task + 1) / parts);
      }
    });
    return;
  }
  constexpr int64_t kLeastThreadedCost = 1 << 15;
  attend_by_panels(*this, locate, heads * queries * cost < kLeastThreadedCost ? Threads() : threads);
}

}  // namespace tensorgraft
