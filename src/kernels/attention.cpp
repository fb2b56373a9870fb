#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/memory.h"
#include "core/shape.h"
#include "kernels/gemm.h"
#include "kernels/gemm_panel.h"
#include "kernels/row_math.h"
#include "kernels/vector_math.h"

namespace tensorgraft {
namespace {

// A block of scores is 96 KB: it stays in the second-level cache beside the keys and values that it meets,
// and each of those is used by sixteen tiles once it is fetched.
constexpr int64_t kQueryBlock = 16 * kTileRows;
constexpr int64_t kKeyBlock = 256;

/// Below this many queries, packing the keys and values costs more than it saves.
constexpr int64_t kFewQueries = 4;

constexpr int64_t kLine = kAlignment / sizeof(float);

/// Adds the factored bias to one query's scores for the keys from `key` on.
void add_grid_bias(const Attention& a, const Attention::Head& head, int64_t query, int64_t key, int64_t count,
                   float* scores) {
  add_grid(
      {head.coarse + query * a.coarse.row, a.coarse.column, head.fine + query * a.fine.row, a.grid_width},
      key, count, scores);
}

void add_mask(const Attention& a, const Attention::Head& head, int64_t query, int64_t key, int64_t count,
              float* scores) {
  combine(Arithmetic::kAdd, {scores},
          {head.mask + query * a.mask.row + key * a.mask.column, a.mask.column == 0}, scores, count);
}

void divide_by_sum(const Attention& a, float* out, float sum) {
  if (a.zero_masked_rows && !(sum > 0)) {
    std::fill_n(out, a.value_size, 0.0F);
  } else {
    const float factor = 1 / sum;
    combine(Arithmetic::kMul, {out}, {&factor, true}, out, a.value_size);
  }
}

/// One query against keys and values that are read where they lie.
void attend_in_place(const Attention& a, const Attention::Head& head, int64_t query) {
  auto* scores = reinterpret_cast<float*>(thread_scratch(a.keys * sizeof(float)));
  const float* q = head.q + query * a.q.row;
  if (a.k.column == 1) {
    dot_rows(q, head.k, a.keys, a.head_size, a.k.row, a.scale, scores);
  } else {
    weigh_rows(q, head.k, a.head_size, a.keys, a.k.column, scores);
    combine(Arithmetic::kMul, {scores}, {&a.scale, true}, scores, a.keys);
  }
  if (head.mask != nullptr) add_mask(a, head, query, 0, a.keys, scores);
  if (head.fine != nullptr) add_grid_bias(a, head, query, 0, a.keys, scores);
  RunningSoftmax state{};
  continue_softmax(scores, 1, a.keys, 0, &state, nullptr, 0, 0);
  float* out = head.out + query * a.out.row;
  weigh_rows(scores, head.v, a.keys, a.value_size, a.v.row, out);
  divide_by_sum(a, out, state.sum);
}

/// One head's keys and values, packed in the calling thread's scratch memory, with room for a block of
/// scores.
class PackedHead {
 public:
  PackedHead(const Attention& a, const Attention::Head& head)
      : a_(a),
        head_(head),
        width_(panel_width()),
        block_(round_up(divide_up(a.keys, divide_up(a.keys, kKeyBlock)), width_)),
        // One spare line keeps the rows of a tile from sharing a cache set.
        stride_(round_up(block_, kLine) + kLine) {
    const int64_t key_floats = round_up(PackedMatrix::floats_needed(a.head_size, a.keys), kLine);
    const int64_t value_floats = round_up(PackedMatrix::floats_needed(a.keys, a.value_size), kLine);
    auto* memory = reinterpret_cast<float*>(
        thread_scratch((key_floats + value_floats + kQueryBlock * stride_) * sizeof(float)));
    keys_ = PackedMatrix({head.k, a.head_size, a.keys, a.k.column, a.k.row}, memory);
    values_ = PackedMatrix({head.v, a.keys, a.value_size, a.v.row, a.v.column}, memory + key_floats);
    scores_ = memory + key_floats + value_floats;
  }

  void attend(int64_t query, int64_t rows) const {
    std::array<RunningSoftmax, kQueryBlock> states;
    float* out = head_.out + query * a_.out.row;
    for (int64_t key = 0; key < a_.keys; key += block_) {
      const int64_t count = std::min(block_, a_.keys - key);
      score(query, rows, key, count);
      continue_softmax(scores_, rows, count, stride_, states.data(), key == 0 ? nullptr : out, a_.value_size,
                       a_.out.row);
      for (int64_t column = 0; column < a_.value_size; column += width_) {
        multiply_panel({.a = scores_,
                        .a_stride = stride_,
                        .depth = count,
                        .b = values_.panel(column, key),
                        .b_stride = width_,
                        .c = out + column,
                        .c_stride = a_.out.row,
                        .rows = rows,
                        .columns = std::min(width_, a_.value_size - column),
                        .accumulate = key > 0});
      }
    }
    for (int64_t row = 0; row < rows; ++row) divide_by_sum(a_, out + row * a_.out.row, states[row].sum);
  }

 private:
  void score(int64_t query, int64_t rows, int64_t key, int64_t count) const {
    Epilogue epilogue = {.scale = a_.scale};
    const bool mask_in_epilogue = head_.mask != nullptr && a_.mask.column == 1;
    if (mask_in_epilogue) epilogue = Epilogue{a_.scale, nullptr, head_.mask, a_.mask.row}.at(query, key);
    for (int64_t column = 0; column < count; column += width_) {
      // Without a mask to read, the padding of the last panel is cheaper to compute than to avoid.
      const int64_t columns = mask_in_epilogue ? std::min(width_, count - column)
                                               : std::min(width_, round_up(count - column, kLine));
      multiply_panel({.a = head_.q + query * a_.q.row,
                      .a_stride = a_.q.row,
                      .depth = a_.head_size,
                      .b = keys_.panel(key + column),
                      .b_stride = width_,
                      .c = scores_ + column,
                      .c_stride = stride_,
                      .rows = rows,
                      .columns = columns,
                      .epilogue = epilogue.at(0, column)});
    }
    for (int64_t row = 0; row < rows; ++row) {
      if (head_.mask != nullptr && !mask_in_epilogue)
        add_mask(a_, head_, query + row, key, count, scores_ + row * stride_);
      if (head_.fine != nullptr) add_grid_bias(a_, head_, query + row, key, count, scores_ + row * stride_);
    }
  }

  const Attention& a_;
  Attention::Head head_;
  int64_t width_;
  int64_t block_;
  int64_t stride_;
  PackedMatrix keys_;
  PackedMatrix values_;
  float* scores_;
};

}  // namespace

void Attention::run(FunctionRef<Head(int64_t)> locate, const Threads& threads) const {
  const int64_t cost = keys * (head_size + value_size) / 4 + 4 * keys;
  if (queries < kFewQueries && (k.column == 1 || k.row == 1) && v.column == 1) {
    threads.for_ranges(heads * queries, 4 * cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) attend_in_place(*this, locate(i / queries), i % queries);
    });
    return;
  }
  // A head is split only as far as is needed to keep the threads even, as each part packs it again.
  const int64_t tiles = divide_up(queries, kTileRows);
  int64_t parts = 1;
  while (heads * parts % threads.count() != 0 && heads * parts < 8 * threads.count() && parts * 4 < tiles)
    ++parts;
  const auto attend_part = [&](int64_t task) {
    const PackedHead head(*this, locate(task / parts));
    const int64_t first = tiles * (task % parts) / parts * kTileRows;
    const int64_t last = std::min(queries, tiles * (task % parts + 1) / parts * kTileRows);
    const int64_t block = round_up(divide_up(last - first, divide_up(last - first, kQueryBlock)), kTileRows);
    for (int64_t query = first; query < last; query += block)
      head.attend(query, std::min(block, last - query));
  };
  constexpr int64_t kLeastThreadedCost = 1 << 15;
  (heads * queries * cost < kLeastThreadedCost ? Threads() : threads).for_each(heads * parts, attend_part);
}

}  // namespace tensorgraft
