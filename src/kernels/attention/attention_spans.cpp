// Attention for a few queries, which meet their keys and values where they lie. The keys are cut into spans
// at fixed positions. Any thread works out a span's own softmax and weighted values, and the spans are then
// merged in order. So threads share even one head's long cache, and each key is read once for all the heads
// of its group. Over a cache in pieces, a query's result is the same in every bit whatever else is in the
// call.

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "kernels/attention/attention_rules.h"
#include "kernels/attention/shared_rows.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

using Head = Attention::Head;

/// So many queries, from the heads of one group, share a pass over the keys and values.
constexpr int64_t kMostSharing = 8;
/// A piece of a KV cache. With heads of 64 its keys take 24 KB, and stay in the first-level cache.
constexpr int64_t kSpan = 96;
/// For transposed keys, which are read in runs as long as the span, and for a query that shares no keys.
constexpr int64_t kLongSpan = 8 * kSpan;
/// So many teams at most are in one parallel loop, and fewer if their spans' results would take more memory.
constexpr int64_t kMostTeams = 64;
constexpr int64_t kMostWaveFloats = 1 << 20;
/// In multiplications, with the reading of a key counted as two queries: a few microseconds.
constexpr int64_t kLeastThreadedCost = 100'000;
constexpr int64_t kRowsPerSoftmax = 8;
constexpr int64_t kLine = kAlignment / sizeof(float);

/// A KV cache lies in small pages. This has their addresses translated early, and side by side.
/// GCC drops a call to a function that only fetches, unless it is inlined.
[[gnu::always_inline]] inline void fetch_page_starts(const FloatRows& rows) {
  constexpr int64_t kPageFloats = 1024;
  const int64_t step = std::max(kPageFloats, rows.stride);
  for (int64_t i = 0; i < rows.count * rows.stride; i += step) __builtin_prefetch(rows.data + i);
}

/// Asks for the first few rows, and takes them off.
void fetch_rows(FloatRows& rows, int64_t most) {
  for (; most > 0 && rows.count > 0; --most, --rows.count, rows.data += rows.stride) {
    for (int64_t i = 0; i < rows.size; i += kLine) __builtin_prefetch(rows.data + i);
  }
}

struct Query {
  Head head;
  int64_t index;
  VisibleKeys keys;
};

/// Queries that have the same keys and values.
struct Team {
  std::span<Query> queries;
  Interval keys;       ///< Those that any of them sees.
  int64_t first_task;  ///< It has one for each span that those touch, or else one to finish it.
  int64_t tasks;
  int64_t tasks_left;
  float*
      results;  ///< For each span and query: the weighted values, then the peak and the sum of the weights.
};

/// Some teams, whose spans are the tasks of one parallel loop. It lies in the calling thread's scratch
/// memory.
class Wave {
 public:
  Wave(const Attention& a, FunctionRef<Head(int64_t)> locate)
      : a_(a),
        locate_(locate),
        result_size_(round_up(a.value_size + 2, kLine)),
        teams_per_group_(divide_up(a.group * a.queries, kMostSharing)),
        team_size_(divide_up(a.group * a.queries, teams_per_group_)),
        is_lone_(team_size_ == 1 && a.pieces.length != kSpan),
        span_(a.k.column == 1 && !is_lone_ ? kSpan : kLongSpan) {}

  void run(const Threads& threads) {
    const int64_t teams = a_.heads / a_.group * teams_per_group_;
    const int64_t team_floats = results_per_team() + round_up(divide_up(a_.keys, span_), kLine);
    const int64_t most = std::clamp<int64_t>(kMostWaveFloats / team_floats, 1, std::min(teams, kMostTeams));
    auto* results = reinterpret_cast<float*>(
        thread_scratch(most * (team_floats * sizeof(float) + sizeof(Team) + team_size_ * sizeof(Query))));
    auto* room = reinterpret_cast<Team*>(results + most * team_floats);
    auto* queries = reinterpret_cast<Query*>(room + most);
    for (int64_t first = 0; first < teams; first += most) {
      teams_ = {room, static_cast<size_t>(std::min(most, teams - first))};
      int64_t tasks = 0;
      int64_t keys = 0;
      for (int64_t i = 0; i < std::ssize(teams_); ++i) {
        teams_[i] = gather(first + i, queries + i * team_size_, tasks, results + i * team_floats);
        tasks += teams_[i].tasks;
        keys += teams_[i].keys.size();
      }
      const int64_t cost = keys * (team_size_ + 2) * (a_.head_size + a_.value_size + 16);
      (cost < kLeastThreadedCost ? Threads() : threads).for_each(tasks, [&](int64_t task) { work(task); });
    }
  }

 private:
  /// After so many floats of results, a team has room for a factor for each span.
  int64_t results_per_team() const { return divide_up(a_.keys, span_) * team_size_ * result_size_; }

  Team gather(int64_t number, Query* queries, int64_t first_task, float* results) const {
    const int64_t rows = a_.group * a_.queries;
    const int64_t first = rows * number / teams_per_group_;
    const int64_t last = rows * (number + 1) / teams_per_group_;
    Team team = {
        .queries = {queries, queries + (last - first)}, .first_task = first_task, .results = results};
    for (int64_t row = first; row < last; ++row, ++queries) {
      const int64_t index = row % a_.queries;
      const Head head = row == first || index == 0 ? locate_(row / a_.queries) : queries[-1].head;
      *queries = {head, index, visible_keys(a_, head, index)};
      team.keys = hull(team.keys, queries->keys);
    }
    team.tasks = team.keys.size() == 0 ? 1 : divide_up(team.keys.end, span_) - team.keys.start / span_;
    team.tasks_left = team.tasks;
    return team;
  }

  Interval span_of(const Team& team, int64_t task) const {
    const int64_t start = (team.keys.start / span_ + task - team.first_task) * span_;
    return overlap({start, start + span_}, team.keys);
  }

  /// Of the team's queries from `query` on, in the span that has this key.
  float* results_of(const Team& team, int64_t key, int64_t query) const {
    return team.results + (key / span_ * team_size_ + query) * result_size_;
  }

  /// Those of `keys` that lie in the first one's piece.
  FloatRows rows_at(const KeyRows& rows, const Interval& keys) const {
    if (keys.size() == 0 || rows.strides.column != 1) return {};
    return {rows.at(keys.start), part_from(a_, keys.start, keys.end).size(), rows.size, rows.strides.row};
  }

  void work(int64_t task) const {
    Team* team = &*std::partition_point(teams_.begin(), teams_.end(),
                                        [&](const Team& t) { return t.first_task + t.tasks <= task; });
    // The next task is most often this thread's too.
    const Team* next = task + 1 < team->first_task + team->tasks ? team
                       : team != &teams_.back()                  ? team + 1
                                                                 : nullptr;
    FloatRows upcoming;
    if (next != nullptr && !is_lone_) {
      const Head& head = next->queries[0].head;
      const Interval span = span_of(*next, task + 1);
      upcoming = rows_at(keys_of(a_, head), span);
      fetch_page_starts(upcoming);
      fetch_page_starts(rows_at(values_of(a_, head), span));
    }
    attend_span(*team, span_of(*team, task), upcoming);
    if (--std::atomic_ref(team->tasks_left) == 0) finish(*team);
  }

  void score(const Team& team, const Interval& part, float* scores, int64_t stride) const {
    const Head& head = team.queries[0].head;
    const int64_t count = std::ssize(team.queries);
    const float scale = product_scale(a_);
    std::array<const float*, kMostSharing> q;
    for (int64_t i = 0; i < count; ++i) q[i] = team.queries[i].head.q + team.queries[i].index * a_.q.row;
    if (a_.k.column == 1 && is_lone_)
      return dot_rows(q[0], keys_of(a_, head).at(part.start), part.size(), a_.head_size, a_.k.row, scale,
                      scores);
    if (a_.k.column == 1) {
      return score_shared_rows(
          {rows_at(keys_of(a_, head), part), rows_at(values_of(a_, head), part), count, scores, stride},
          q.data(), scale);
    }
    for (int64_t i = 0; i < count; ++i, scores += stride) {
      weigh_rows(q[i], keys_of(a_, head).at(part.start), a_.head_size, part.size(), a_.k.column, scores);
      combine(Arithmetic::kMul, {scores}, {&scale, true}, scores, part.size());
    }
  }

  void attend_span(const Team& team, const Interval& span, FloatRows upcoming) const {
    if (span.size() == 0) return;
    const int64_t count = std::ssize(team.queries);
    const int64_t stride = span_ + kLine;
    alignas(kAlignment) float scores[kMostSharing * (kLongSpan + kLine)];
    float* results = results_of(team, span.start, 0);
    for_each_part(a_, span, span_, [&](const Interval& part) {
      score(team, part, scores + (part.start - span.start), stride);
    });
    for (int64_t i = 0; i < count; ++i) {
      const Query& query = team.queries[i];
      const VisibleKeys own = {overlap(query.keys, span), query.keys.has_holes};
      float* row = scores + i * stride;
      float* seen = row + (own.start - span.start);
      std::fill(row, seen, 0.0F);
      std::fill(seen + own.size(), row + span.size(), 0.0F);
      if (own.size() == 0) continue;
      // The memory would otherwise rest during the softmax.
      fetch_rows(upcoming, kRowsPerSoftmax);
      adjust_scores(a_, query.head, query.index, own, seen);
      const SoftmaxSum state = exponentiate_row(seen, own.size());
      results[i * result_size_ + a_.value_size] = state.peak;
      results[i * result_size_ + a_.value_size + 1] = state.sum;
    }
    for_each_part(a_, span, span_, [&](const Interval& part) {
      const bool is_first = part.start == span.start;
      const FloatRows values = rows_at(values_of(a_, team.queries[0].head), part);
      if (is_first && is_lone_)
        return weigh_rows(scores, values.data, values.count, values.size, values.stride, results);
      weigh_shared_rows(
          {values, is_first ? upcoming : FloatRows(), count, scores + (part.start - span.start), stride},
          results, result_size_, !is_first);
    });
  }

  /// Writes the query's weighted values, under the highest of its spans' peaks.
  SoftmaxSum merge(const Team& team, int64_t member, float* out) const {
    const Interval& keys = team.queries[member].keys;
    if (keys.size() == 0) {
      std::fill_n(out, a_.value_size, 0.0F);
      return kEmptySoftmax;
    }
    const int64_t spans = divide_up(keys.end, span_) - keys.start / span_;
    const int64_t stride = team_size_ * result_size_;
    const float* values = results_of(team, keys.start, member);
    const float* states = values + a_.value_size;
    if (spans == 1) {
      std::copy_n(values, a_.value_size, out);
      return {states[0], states[1]};
    }
    float* factors = team.results + results_per_team();
    for (int64_t i = 0; i < spans; ++i) factors[i] = states[i * stride];
    const float peak = exponentiate_row(factors, spans).peak;
    double sum = 0;
    for (int64_t i = 0; i < spans; ++i) sum += factors[i] * states[i * stride + 1];
    weigh_rows(factors, values, spans, a_.value_size, stride, out);
    return {peak, static_cast<float>(sum)};
  }

  void finish(const Team& team) const {
    SkippedKeys skipped(a_);
    for (const Query& query : team.queries)
      skipped.add(query.head, {query.index, query.index + 1}, query.keys);
    const bool may_skip = skipped.are_harmless(team.queries[0].head);
    for (int64_t i = 0; i < std::ssize(team.queries); ++i) {
      const auto& [head, index, keys] = team.queries[i];
      float* out = head.out + index * a_.out.row;
      const SoftmaxSum state = merge(team, i, out);
      if (!may_skip || !are_tame(head.out, a_.out, {index, index + 1}, a_.value_size)) {
        const ScratchKeeper keeper;
        attend_plainly(a_, head, index);
      } else if (const std::optional<float> total = total_weight(a_, head, index, state)) {
        const float factor = 1 / *total;
        combine(Arithmetic::kMul, {out}, {&factor, true}, out, a_.value_size);
      } else {
        std::fill_n(out, a_.value_size, 0.0F);
      }
    }
  }

  const Attention& a_;
  FunctionRef<Head(int64_t)> locate_;
  int64_t result_size_;
  int64_t teams_per_group_;
  int64_t team_size_;
  /// Whether each query has one long run of keys to itself. That is quickest read as several streams, which
  /// the hardware fetches.
  bool is_lone_;
  int64_t span_;
  std::span<Team> teams_;
};

}  // namespace

void attend_by_spans(const Attention& a, FunctionRef<Head(int64_t)> locate, const Threads& threads) {
  Wave(a, locate).run(threads);
}

}  // namespace tensorgraft
