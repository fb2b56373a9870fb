#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "core/memory.h"
#include "core/shape.h"
#include "kernels/gemm.h"
#include "kernels/gemm_panel.h"
#include "kernels/mask_math.h"
#include "kernels/row_math.h"
#include "kernels/vector_math.h"

namespace tensorgraft {
namespace {

using Head = Attention::Head;

// A block of scores is 96 KB: it stays in the second-level cache beside the keys and values that it meets,
// and each of those is used by sixteen tiles once it is fetched.
constexpr int64_t kQueryBlock = 16 * kTileRows;
constexpr int64_t kKeyBlock = 256;

/// Below this many queries, packing the keys and values costs more than it saves.
constexpr int64_t kFewQueries = 4;
/// So many of those queries, from the heads of one group, share a pass over the keys and values.
constexpr int64_t kMostSharing = 8;
/// The keys that they take in turn: 16 KB with heads of 64, which stays in the first-level cache.
constexpr int64_t kSharedKeys = 64;

/// In a shorter row, looking for masked ends costs more than skipping them saves.
constexpr int64_t kShortestTrimmed = 96;

constexpr int64_t kLine = kAlignment / sizeof(float);

/// The keys that count for one query.
struct Visible : Interval {
  bool has_holes = false;  ///< Whether `keep` may hide some of them.
};

Interval overlap(const Interval& a, const Interval& b) {
  const int64_t start = std::clamp(a.start, b.start, b.end);
  return {start, std::clamp(a.end, start, b.end)};
}

/// The smallest interval that holds both.
Interval hull(const Interval& a, const Interval& b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  return {std::min(a.start, b.start), std::max(a.end, b.end)};
}

Visible visible_keys(const Attention& a, const Head& head, int64_t query) {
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

/// What the products of queries and keys are multiplied by, ahead of the tanh if there is a cap.
float product_scale(const Attention& a) { return a.softcap != 0 ? a.scale / a.softcap : a.scale; }

/// Turns one query's scaled products with `keys` into scores, but for the keys that are not visible.
void adjust_scores(const Attention& a, const Head& head, int64_t query, const Interval& keys, bool add_mask,
                   bool has_holes, float* scores) {
  const int64_t count = keys.size();
  if (a.softcap != 0) {
    activate({Activation::Kind::kTanh}, scores, scores, count);
    combine(Arithmetic::kMul, {scores}, {&a.softcap, true}, scores, count);
  }
  if (add_mask) {
    combine(Arithmetic::kAdd, {scores},
            {head.mask + query * a.mask.row + keys.start * a.mask.column, a.mask.column == 0}, scores, count);
  }
  if (head.fine != nullptr) {
    add_grid(
        {head.coarse + query * a.coarse.row, a.coarse.column, head.fine + query * a.fine.row, a.grid_width},
        keys.start, count, scores);
  }
  if (has_holes) hide_scores(head.keep + query * a.keep.row + keys.start, scores, count);
}

/// Divides one query's weighted values by the sum of the weights.
void finish_row(const Attention& a, const Head& head, int64_t query, RunningSoftmax state) {
  float* out = head.out + query * a.out.row;
  if (head.sink != nullptr) state.sum += std::exp(head.sink[query * a.sink.row] - state.peak);
  if (a.zeroed == Attention::Zeroed::kAnyNaN ? !(state.sum > 0)
                                             : a.zeroed != Attention::Zeroed::kNone && state.sum == 0) {
    std::fill_n(out, a.value_size, 0.0F);
  } else {
    const float factor = 1 / state.sum;
    combine(Arithmetic::kMul, {out}, {&factor, true}, out, a.value_size);
  }
}

void finish_row_without_keys(const Attention& a, const Head& head, int64_t query) {
  std::fill_n(head.out + query * a.out.row, a.value_size, 0.0F);
  finish_row(a, head, query, {-INFINITY, 0});
}

/// A query that meets its keys and values where they lie.
struct LoneQuery {
  Head head;
  int64_t query;
  Visible keys;
  float* scores;  ///< Starts at key 0.
  RunningSoftmax state;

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
    adjust_scores(a, row.head, row.query, row.keys, row.head.mask != nullptr, row.keys.has_holes, scores);
    continue_softmax(scores, 1, row.keys.size(), 0, &row.state, nullptr, 0, 0);
  }
  for_each_part([&](const LoneQuery& row, const Interval& part) { row.weigh(a, part, memory); });
  for (const LoneQuery& row : rows) {
    row.keys.size() > 0 ? finish_row(a, row.head, row.query, row.state)
                        : finish_row_without_keys(a, row.head, row.query);
  }
}

/// One group's keys and values, packed in the calling thread's scratch memory as they are first needed, with
/// room for a block of scores.
class PackedGroup {
 public:
  explicit PackedGroup(const Attention& a)
      : a_(a),
        width_(panel_width()),
        // One spare line keeps the rows of a tile from sharing a cache set.
        stride_(round_up(std::min(a.keys, kKeyBlock), std::max(width_, kLine)) + kLine) {
    const int64_t key_floats = round_up(PackedMatrix::floats_needed(a.head_size, a.keys), kLine);
    const int64_t value_floats = round_up(PackedMatrix::floats_needed(a.keys, a.value_size), kLine);
    const int64_t floats = key_floats + value_floats + kQueryBlock * stride_;
    const int64_t panels = divide_up(a.keys, width_);
    keys_ = reinterpret_cast<float*>(
        thread_scratch(floats * sizeof(float) + kQueryBlock * sizeof(Visible) + panels));
    values_ = keys_ + key_floats;
    scores_ = values_ + value_floats;
    visible_ = reinterpret_cast<Visible*>(keys_ + floats);
    is_packed_ = reinterpret_cast<bool*>(visible_ + kQueryBlock);
    std::fill_n(is_packed_, panels, false);
  }

  void attend(const Head& head, int64_t query, int64_t rows) {
    const Interval all = find_visible(head, query, rows);
    if (all.size() == 0) {
      for (int64_t row = 0; row < rows; ++row) finish_row_without_keys(a_, head, query + row);
      return;
    }
    std::array<RunningSoftmax, kQueryBlock> states;
    float* out = head.out + query * a_.out.row;
    const int64_t first = all.start / width_ * width_;
    const int64_t block = round_up(divide_up(all.end - first, divide_up(all.end - first, kKeyBlock)), width_);
    for (int64_t key = first; key < all.end; key += block) {
      const Interval keys = {key, std::min(key + block, all.end)};
      pack(head, keys);
      score(head, query, rows, keys);
      continue_softmax(scores_, rows, keys.size(), stride_, states.data(), key == first ? nullptr : out,
                       a_.value_size, a_.out.row);
      for (int64_t column = 0; column < a_.value_size; column += width_) {
        multiply_panel({.a = scores_,
                        .a_stride = stride_,
                        .depth = keys.size(),
                        .b = value_panel(column, key),
                        .b_stride = width_,
                        .c = out + column,
                        .c_stride = a_.out.row,
                        .rows = rows,
                        .columns = std::min(width_, a_.value_size - column),
                        .accumulate = key > first});
      }
    }
    for (int64_t row = 0; row < rows; ++row) finish_row(a_, head, query + row, states[row]);
  }

 private:
  float* key_panel(int64_t key) const { return keys_ + key * a_.head_size; }
  float* value_panel(int64_t column, int64_t key) const { return values_ + column * a_.keys + key * width_; }

  /// Returns the keys that any of the rows sees. If those may not be all, it fills in `visible_`.
  Interval find_visible(const Head& head, int64_t query, int64_t rows) {
    const bool is_trimmed = (head.keep != nullptr || head.mask != nullptr) && a_.keys >= kShortestTrimmed;
    is_limited_ = head.starts != nullptr || head.ends != nullptr || is_trimmed ||
                  (head.keep != nullptr && a_.keep.column == 0);
    if (!is_limited_) return {0, a_.keys};
    const bool rows_differ = a_.starts.row != 0 || a_.ends.row != 0 || a_.keep.row != 0 || a_.mask.row != 0;
    Interval all;
    for (int64_t row = 0; row < rows; ++row) {
      visible_[row] = row == 0 || rows_differ ? visible_keys(a_, head, query + row) : visible_[0];
      all = hull(all, visible_[row]);
    }
    return all;
  }

  void pack(const Head& head, const Interval& keys) {
    const auto bytes = [](const float* floats) { return reinterpret_cast<const std::byte*>(floats); };
    for (int64_t key = keys.start; key < keys.end; key += width_) {
      if (std::exchange(is_packed_[key / width_], true)) continue;
      const int64_t count = std::min(width_, a_.keys - key);
      pack_panel(bytes(head.k + key * a_.k.row), a_.k.column, a_.k.row, a_.head_size, count, key_panel(key));
      for (int64_t column = 0; column < a_.value_size; column += width_) {
        pack_panel(bytes(head.v + key * a_.v.row + column * a_.v.column), a_.v.row, a_.v.column, count,
                   std::min(width_, a_.value_size - column), value_panel(column, key));
      }
    }
  }

  void score(const Head& head, int64_t query, int64_t rows, const Interval& keys) const {
    const int64_t count = keys.size();
    const bool mask_in_epilogue = head.mask != nullptr && a_.mask.column == 1 && a_.softcap == 0;
    const Epilogue epilogue =
        Epilogue{product_scale(a_), nullptr, mask_in_epilogue ? head.mask : nullptr, a_.mask.row}.at(
            query, keys.start);
    for (int64_t column = 0; column < count; column += width_) {
      // Computing up to the end of a cache line is cheaper than avoiding it, where the mask reaches so far.
      int64_t columns = std::min(width_, round_up(count - column, kLine));
      if (mask_in_epilogue) columns = std::min(columns, a_.keys - keys.start - column);
      multiply_panel({.a = head.q + query * a_.q.row,
                      .a_stride = a_.q.row,
                      .depth = a_.head_size,
                      .b = key_panel(keys.start + column),
                      .b_stride = width_,
                      .c = scores_ + column,
                      .c_stride = stride_,
                      .rows = rows,
                      .columns = columns,
                      .epilogue = epilogue.at(0, column)});
    }
    const bool add_mask = head.mask != nullptr && !mask_in_epilogue;
    const bool goes_by_row = is_limited_ || add_mask || head.fine != nullptr || a_.softcap != 0;
    for (int64_t row = 0; goes_by_row && row < rows; ++row) {
      float* scores = scores_ + row * stride_;
      adjust_scores(a_, head, query + row, keys, add_mask, is_limited_ && visible_[row].has_holes, scores);
      if (!is_limited_) continue;
      const Interval seen = overlap(visible_[row], keys);
      std::fill(scores, scores + (seen.start - keys.start), -INFINITY);
      std::fill(scores + (seen.end - keys.start), scores + count, -INFINITY);
    }
    if (!is_limited_ && head.keep != nullptr) {
      hide_scores(head.keep + query * a_.keep.row + keys.start, scores_, count, rows, a_.keep.row, stride_);
    }
  }

  const Attention& a_;
  int64_t width_;
  int64_t stride_;
  float* keys_;
  float* values_;
  float* scores_;
  bool* is_packed_;
  bool is_limited_ = false;
  Visible* visible_;
};

/// Into how many parts each group's `pieces` of work go. Each part reads or packs the keys again, so they are
/// only as many as are needed to keep the threads even.
int64_t parts_for(int64_t groups, int64_t pieces, int64_t least, const Threads& threads) {
  int64_t parts = least;
  while (groups * parts % threads.count() != 0 && groups * parts < 8 * threads.count() && parts < pieces)
    ++parts;
  return parts;
}

}  // namespace

void Attention::run(FunctionRef<Head(int64_t)> locate, const Threads& threads) const {
  const int64_t cost = keys * (head_size + value_size) / 4 + 4 * keys;
  const int64_t groups = heads / group;
  if (queries < kFewQueries && (k.column == 1 || k.row == 1) && v.column == 1) {
    const int64_t rows = group * queries;
    const int64_t parts = parts_for(groups, rows, divide_up(rows, kMostSharing), threads);
    threads.for_ranges(groups * parts, 4 * cost * rows / parts, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        attend_in_place(*this, locate, rows * task / parts, rows * (task + 1) / parts);
      }
    });
    return;
  }
  const int64_t tiles = divide_up(queries, kTileRows);
  const int64_t parts = parts_for(groups, divide_up(tiles, 4), 1, threads);
  const int64_t blocks = std::min(tiles, round_up(divide_up(tiles, kQueryBlock / kTileRows), parts));
  const auto attend_part = [&](int64_t task) {
    PackedGroup packed(*this);
    for (int64_t member = 0; member < group; ++member) {
      const Head head = locate(task / parts * group + member);
      // The parts take turns, as under a causal mask the later blocks have more to do.
      for (int64_t block = task % parts; block < blocks; block += parts) {
        const int64_t first = tiles * block / blocks * kTileRows;
        packed.attend(head, first, std::min(queries, tiles * (block + 1) / blocks * kTileRows) - first);
      }
    }
  };
  constexpr int64_t kLeastThreadedCost = 1 << 15;
  (heads * queries * cost < kLeastThreadedCost ? Threads() : threads).for_each(groups * parts, attend_part);
}

}  // namespace tensorgraft
