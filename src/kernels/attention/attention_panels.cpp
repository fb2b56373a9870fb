// Attention for many queries. They are packed as the right operand of both products, so the scores and the
// results come out transposed, and the keys and values are read where they lie.

#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "kernels/attention/attention_rules.h"
#include "kernels/attention/bfloat16_scores.h"
#include "kernels/attention/score_math.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/transpose.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

using Head = Attention::Head;

/// With panels of 64 queries a block of scores is 24 KB, and stays in the first-level cache.
constexpr int64_t kKeyBlock = 4 * kScoreRows;
static_assert(kKeyBlock % BFloat16Scores::kRowStep == 0);
/// So many queries at most share a pass over the keys and values.
constexpr int64_t kMostQueries = 512;
constexpr int64_t kMostPanels = 32;
constexpr int64_t kFloat = sizeof(float);

/// Up to a panel's width of one head's queries. Its matrices have a column for each.
struct Panel {
  Head head;
  int64_t first;
  int64_t count;
  Interval seen_by_any;
  Interval seen_by_all;
  bool has_holes;
  bool has_started;
  Interval* visible;  ///< For each query, unless they all see the same.
  float* queries;
  float* coarse;
  float* fine;
  RunningColumns state;
};

int64_t coarse_rows(const Attention& a, const Head& head) {
  return head.fine != nullptr ? a.keys / a.grid_width : 0;
}

bool is_rounded(const Attention& a) {
  return a.allows_bfloat16 && a.k.column == 1 && a.v.column == 1 && a.head_size > 0;
}

/// The rows that the products may touch, of a matrix that has so many.
int64_t room_for(const Attention& a, int64_t rows) {
  return is_rounded(a) ? round_up(rows, BFloat16Scores::kRowStep) : rows;
}

/// The rows of a panel's matrices.
int64_t panel_rows(const Attention& a, const Head& head) {
  constexpr int64_t kRowsOfVisible = sizeof(Interval) / kFloat;
  return room_for(a, a.head_size) + room_for(a, a.value_size) + 2 + kRowsOfVisible +
         (head.fine != nullptr ? coarse_rows(a, head) + a.grid_width : 0);
}

/// A block of keys or values.
struct Rows {
  const float* data = nullptr;
  Attention::Strides strides;
  int64_t first = 0;

  const float* at(int64_t key) const { return data + (key - first) * strides.row; }
};

/// Some panels that have the same keys and values, in the calling thread's scratch memory.
class PanelBatch {
 public:
  PanelBatch(const Attention& a, const Head& head, int64_t panels)
      : a_(a), width_(panel_width()), lanes_(vector_lanes()) {
    const int64_t rows = 2 * kKeyBlock + kKeyBlock / 4 + 2 + panels * panel_rows(a, head);
    const int64_t copies = is_rounded(a)
                               ? BFloat16Scores::bytes_needed(kKeyBlock, a.head_size, a.value_size) / kFloat
                               : round_up(kKeyBlock * (a.head_size + a.value_size), kAlignment / kFloat);
    copies_ = reinterpret_cast<float*>(thread_scratch((copies + rows * width_) * kFloat));
    if (is_rounded(a))
      rounded_.emplace(kKeyBlock, a.head_size, a.value_size, reinterpret_cast<std::byte*>(copies_));
    free_ = copies_ + copies;
    scores_ = take(kKeyBlock);
    mask_ = take(kKeyBlock);
    keep_ = take(kKeyBlock / 4);
    limits_ = take(2);
  }

  void add(const Head& head, int64_t first, int64_t count) {
    Panel& p = panels_[count_++] = {head, first, count};
    p.visible = reinterpret_cast<Interval*>(take(sizeof(Interval) / kFloat));
    find_visible(p);
    p.queries = take(room_for(a_, a_.head_size));
    pack(p, head.q, {a_.q.row, 1}, a_.head_size, p.queries);
    std::fill_n(limits_, width_, product_scale(a_));
    scale_columns(p.queries, a_.head_size, count, limits_);
    if (rounded_) rounded_->prepare_queries(p.queries, count);
    p.state = {take(1), take(1), take(room_for(a_, a_.value_size)), a_.value_size};
    if (head.fine == nullptr) return;
    p.coarse = take(coarse_rows(a_, head));
    p.fine = take(a_.grid_width);
    pack(p, head.coarse, a_.coarse, coarse_rows(a_, head), p.coarse);
    pack(p, head.fine, {a_.fine.row, 1}, a_.grid_width, p.fine);
  }

  void attend() {
    if (attend_quickly()) return;
    for (const Panel& p : std::span(panels_.data(), count_)) {
      for (int64_t i = 0; i < p.count; ++i) attend_plainly(a_, p.head, p.first + i);
    }
  }

 private:
  float* take(int64_t rows) { return std::exchange(free_, free_ + rows * width_); }

  /// False if the numbers turn out not to be tame.
  bool attend_quickly() {
    const std::span<Panel> panels(panels_.data(), count_);
    Interval all;
    SkippedKeys skipped(a_);
    for (const Panel& p : panels) {
      all = hull(all, p.seen_by_any);
      skipped.add(p.head, {p.first, p.first + p.count}, p.seen_by_all);
    }
    if (!skipped.are_harmless(panels[0].head)) return false;
    const int64_t blocks = std::max<int64_t>(1, divide_up(all.size(), kKeyBlock));
    const bool has_short_pieces = a_.pieces.length > 0 && a_.pieces.length < all.end;
    const int64_t step = has_short_pieces ? kKeyBlock
                                          : round_up(divide_up(all.size(), blocks),
                                                     rounded_ ? BFloat16Scores::kRowStep : kScoreRows);
    for (Interval block = part_from(a_, all.start, all.end, step), next; block.size() > 0; block = next) {
      next = part_from(a_, block.end, all.end, step);
      pace(count_ * block.size() * (a_.head_size + a_.value_size));
      load(panels[0].head, block);
      if (!are_tame(values_of(a_, panels[0].head).at(block.start), a_.v, {0, block.size()}, a_.value_size))
        return false;
      for (int64_t i = 0; i < count_; ++i) {
        const Interval part = overlap(block, panels[i].seen_by_any);
        if (part.size() == 0) continue;
        attend_part(panels[i], part, upcoming(i, next));
      }
    }
    for (Panel& p : panels) finish(p);
    return true;
  }

  void load(const Head& head, const Interval& block) {
    first_key_ = block.start;
    const KeyRows keys = keys_of(a_, head);
    const KeyRows values = values_of(a_, head);
    if (rounded_) {
      rounded_->load(keys.at(block.start), a_.k.row, values.at(block.start), a_.v.row, block.size());
    } else {
      keys_ = gather(keys, block, copies_);
      values_ = gather(values, block, copies_ + kKeyBlock * a_.head_size);
    }
  }

  /// Rows that lie far apart crowd into a few sets of the cache, and come slowly one at a time.
  Rows gather(const KeyRows& rows, const Interval& keys, float* to) const {
    const float* from = rows.at(keys.start);
    if (a_.keys <= kScoreRows || rows.strides.column != 1 || rows.strides.row == rows.size)
      return {from, rows.strides, keys.start};
    copy_rows(from, rows.strides.row, keys.size(), rows.size, to);
    return {to, {rows.size, 1}, keys.start};
  }

  /// Transposes the panel's rows of a matrix. The rest of the last vector gets zeros.
  void pack(const Panel& p, const float* from, Attention::Strides strides, int64_t columns, float* to) const {
    if (p.count % lanes_ != 0) std::memset(to, 0, columns * width_ * kFloat);
    from += p.first * strides.row;
    if (strides.column == 1) return transpose_words(from, strides.row * kFloat, p.count, columns, to, width_);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < p.count; ++i) to[j * width_ + i] = from[i * strides.row + j * strides.column];
    }
  }

  void find_visible(Panel& p) const {
    const bool rows_differ = a_.starts.row != 0 || a_.ends.row != 0 || a_.keep.row != 0 || a_.mask.row != 0;
    p.seen_by_all = {0, a_.keys};
    for (int64_t i = 0; i < (rows_differ ? p.count : 1); ++i) {
      const VisibleKeys keys = visible_keys(a_, p.head, p.first + i);
      p.visible[i] = {keys.start, keys.end};
      p.seen_by_any = hull(p.seen_by_any, keys);
      p.seen_by_all = overlap(p.seen_by_all, keys);
      p.has_holes = p.has_holes || keys.has_holes;
    }
  }

  /// A panel's share of the next block: the first half of them fetch its keys, and the rest its values.
  Upcoming upcoming(int64_t panel, const Interval& next) const {
    const int64_t half = count_ / 2;
    const bool is_keys = panel < half;
    const KeyRows from = is_keys ? keys_of(a_, panels_[0].head) : values_of(a_, panels_[0].head);
    if (from.strides.column != 1 || next.size() == 0) return {};
    const int64_t share = divide_up(next.size(), is_keys ? half : count_ - half);
    const int64_t start = next.start + (is_keys ? panel : panel - half) * share;
    const Interval rows = overlap({start, start + share}, next);
    return {from.at(next.start) + (rows.start - next.start) * from.strides.row, rows.size(), from.size,
            from.strides.row};
  }

  void describe_masks(const Panel& p, const Interval& keys, ScoreBlock& block) const {
    if (const float* mask = p.head.mask; mask != nullptr && a_.mask.row == 0 && a_.mask.column == 1) {
      block.key_mask = mask + keys.start;
    } else if (mask != nullptr) {
      pack(p, mask + keys.start * a_.mask.column, a_.mask, a_.mask.column == 1 ? keys.size() : 1, mask_);
      block.mask = mask_;
      block.mask_step = a_.mask.column * width_;
    }
    if (p.has_holes) {
      const uint8_t* keep = p.head.keep + p.first * a_.keep.row + keys.start * a_.keep.column;
      const int64_t words = a_.keep.column * keys.size() / 4;
      if (words > 0) transpose_words(keep, a_.keep.row, p.count, words, keep_, width_);
      for (int64_t key = 4 * words; key < keys.size(); ++key) {
        auto* bytes = reinterpret_cast<uint8_t*>(keep_ + key / 4 * width_) + key % 4;
        for (int64_t i = 0; i < p.count; ++i) bytes[4 * i] = keep[i * a_.keep.row + key * a_.keep.column];
      }
      block.keep_mode = a_.keep_mode;
      block.keep = keep_;
    }
    if (overlap(p.seen_by_all, keys).size() < keys.size()) {
      for (int64_t i = 0; i < width_; ++i) {
        const Interval seen = i < p.count ? overlap(p.visible[i], keys) : keys;
        limits_[i] = static_cast<float>(seen.start - keys.start);
        limits_[width_ + i] = static_cast<float>(seen.end - keys.start);
      }
      block.limits = limits_;
    }
  }

  void score(const Panel& p, const Interval& keys) const {
    if (rounded_) return rounded_->score(keys.start - first_key_, keys.size(), p.queries, p.count, scores_);
    multiply_columns({keys_.at(keys.start), keys_.strides.row, keys_.strides.column, keys.size(),
                      a_.head_size, p.queries, scores_, p.count, false});
  }

  void weigh(const Panel& p, const Interval& keys) const {
    if (rounded_)
      return rounded_->weigh(keys.start - first_key_, keys.size(), scores_, p.count, p.state.values,
                             p.has_started);
    multiply_columns({values_.at(keys.start), values_.strides.column, values_.strides.row, a_.value_size,
                      keys.size(), scores_, p.state.values, p.count, p.has_started});
  }

  void attend_part(Panel& p, const Interval& keys, const Upcoming& next) const {
    score(p, keys);
    ScoreBlock block = {.scores = scores_,
                        .keys = keys.size(),
                        .queries = p.count,
                        .coarse = p.coarse,
                        .fine = p.fine,
                        .grid_width = a_.grid_width,
                        .first_key = keys.start};
    if (a_.softcap != 0) {
      activate_rows({Activation::Kind::kTanh}, scores_, keys.size(), round_up(p.count, lanes_), width_);
      block.factor = a_.softcap;
    }
    describe_masks(p, keys, block);
    continue_softmax(block, p.state, !p.has_started, next);
    weigh(p, keys);
    p.has_started = true;
  }

  void finish(const Panel& p) const {
    const RunningColumns& state = p.state;
    if (!p.has_started) {
      std::fill_n(state.values, a_.value_size * width_, 0.0F);
      std::fill_n(state.peaks, width_, kEmptySoftmax.peak);
      std::fill_n(state.sums, width_, kEmptySoftmax.sum);
    }
    const bool has_rules = p.head.sink != nullptr || a_.zeroed != Attention::Zeroed::kNone;
    for (int64_t i = 0; has_rules && i < p.count; ++i) {
      const std::optional<float> total =
          total_weight(a_, p.head, p.first + i, {state.peaks[i], state.sums[i]});
      state.sums[i] = total.value_or(1);
      for (int64_t row = 0; !total && row < a_.value_size; ++row) state.values[row * width_ + i] = 0;
    }
    activate({Activation::Kind::kReciprocal}, state.sums, state.sums, round_up(p.count, lanes_));
    scale_columns(state.values, a_.value_size, p.count, state.sums);
    transpose_words(state.values, width_ * kFloat, a_.value_size, p.count, p.head.out + p.first * a_.out.row,
                    a_.out.row);
  }

  const Attention& a_;
  int64_t width_;
  int64_t lanes_;
  float* free_;
  float* copies_;
  std::optional<BFloat16Scores> rounded_;
  int64_t first_key_ = 0;  ///< Of the block.
  Rows keys_;
  Rows values_;
  float* scores_;
  float* mask_;
  float* keep_;
  float* limits_;
  std::array<Panel, kMostPanels> panels_;
  int64_t count_ = 0;
};

}  // namespace

void attend_by_panels(const Attention& a, FunctionRef<Head(int64_t)> locate, const Threads& threads) {
  const int64_t width = panel_width();
  const int64_t lanes = vector_lanes();
  const int64_t vectors = divide_up(a.queries, lanes);
  const int64_t per_head = divide_up(a.queries, width);
  const int64_t per_group = per_head * a.group;
  const int64_t groups = a.heads / a.group;
  // The panels of a batch stay in half of the second-level cache while the keys and values stream past.
  const int64_t fitting = level2_cache_bytes() / 2 / (panel_rows(a, locate(0)) * width * kFloat);
  const int64_t most = std::clamp<int64_t>(fitting, 1, std::min(kMostPanels, kMostQueries / width));
  const int64_t parts = parts_for(groups, per_group, divide_up(per_group, most), threads);
  threads.for_each(groups * parts, [&](int64_t task) {
    const int64_t first_head = task / parts * a.group;
    int64_t member = 0;
    Head head = locate(first_head);
    PanelBatch batch(a, head, divide_up(per_group, parts));
    // The parts take turns, as under a causal mask the later panels have more to do.
    for (int64_t i = task % parts; i < per_group; i += parts) {
      if (std::exchange(member, i / per_head) != i / per_head) head = locate(first_head + member);
      const int64_t panel = i % per_head;
      const int64_t first = vectors * panel / per_head * lanes;
      batch.add(head, first, std::min(a.queries, vectors * (panel + 1) / per_head * lanes) - first);
    }
    batch.attend();
  });
}

}  // namespace tensorgraft
