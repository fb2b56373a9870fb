#include "kernels/attention/attention.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "kernels/attention/attention_rules.h"
#include "kernels/attention/score_math.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

using Head = Attention::Head;

/// So many queries, from the heads of one group, share a pass over the keys and values.
constexpr int64_t kMostSharing = 8;
/// The keys that they take in turn: 16 KB with heads of 64, which stays in the first-level cache.
constexpr int64_t kSharedKeys = 64;

/// A lone query adds up so many keys at a time, as a longer sum of floats would drift.
constexpr int64_t kLongestSum = 2048;

constexpr int64_t kLine = kAlignment / sizeof(float);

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
    const float* k = keys_of(a, head).at(part.start);
    float* to = scores + part.start;
    const float scale = product_scale(a);
    if (a.k.column == 1) return dot_rows(q, k, part.size(), a.head_size, a.k.row, scale, to);
    weigh_rows(q, k, a.head_size, part.size(), a.k.column, to);
    combine(Arithmetic::kMul, {to}, {&scale, true}, to, part.size());
  }

  void weigh(const Attention& a, const Interval& part, float* spare) const {
    float* out = head.out + query * a.out.row;
    const bool is_first = part.start == keys.start;
    weigh_rows(scores + part.start, values_of(a, head).at(part.start), part.size(), a.value_size, a.v.row,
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
  SkippedKeys skipped(a);
  for (LoneQuery& row : rows) {
    row.head = locate(first / a.queries);
    row.query = first++ % a.queries;
    row.keys = visible_keys(a, row.head, row.query);
    row.scores = std::exchange(memory, memory + stride);
    all = hull(all, row.keys);
    skipped.add(row.head, {row.query, row.query + 1}, row.keys);
  }
  const auto in_turns = [&](auto visit) {
    for_each_part(a, all, rows.size() == 1 ? kLongestSum : kSharedKeys, [&](const Interval& keys) {
      for (const LoneQuery& row : rows) {
        if (const Interval part = overlap(keys, row.keys); part.size() > 0) visit(row, part);
      }
    });
  };
  in_turns([&](const LoneQuery& row, const Interval& part) { row.score(a, part); });
  for (LoneQuery& row : rows) {
    if (row.keys.size() == 0) continue;
    float* scores = row.scores + row.keys.start;
    adjust_scores(a, row.head, row.query, row.keys, scores);
    row.state = exponentiate_row(scores, row.keys.size());
  }
  in_turns([&](const LoneQuery& row, const Interval& part) { row.weigh(a, part, memory); });
  const bool may_skip = skipped.are_harmless(rows[0].head);
  for (const LoneQuery& row : rows) {
    const bool is_tame =
        row.keys.size() == 0 || are_tame(row.head.out, a.out, {row.query, row.query + 1}, a.value_size);
    if (!is_tame || !may_skip) {
      attend_plainly(a, row.head, row.query);
    } else if (row.keys.size() > 0) {
      finish_row(a, row.head, row.query, row.state);
    } else {
      finish_row_without_keys(a, row.head, row.query);
    }
  }
}

}  // namespace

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
