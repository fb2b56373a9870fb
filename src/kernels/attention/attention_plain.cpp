// Attention with no short cut, for the rows in which a NaN, an infinity or a huge number would show one.

#include <cmath>
#include <numeric>

#include "core/memory/memory.h"
#include "kernels/attention/attention_rules.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

/// out = x * matrix, whose rows are as many as `x` has elements.
void multiply_row(const float* x, const float* matrix, Attention::Strides strides, int64_t rows,
                  int64_t columns, float* out) {
  if (strides.column == 1) return weigh_rows(x, matrix, rows, columns, strides.row, out);
  if (strides.row == 1) return dot_rows(x, matrix, columns, rows, strides.column, 1, out);
  for (int64_t j = 0; j < columns; ++j) {
    double sum = 0;
    for (int64_t i = 0; i < rows; ++i) sum += x[i] * matrix[i * strides.row + j * strides.column];
    out[j] = static_cast<float>(sum);
  }
}

}  // namespace

void attend_plainly(const Attention& a, const Attention::Head& head, int64_t query) {
  const Interval all = readable_keys(a, head);
  const Interval own = overlap(range_of(a, head, query), all);
  auto* weights = reinterpret_cast<float*>(
      thread_scratch((all.size() + std::max(a.head_size, a.value_size)) * sizeof(float)));
  float* q = weights + all.size();
  float* scores = weights + (own.start - all.start);

  // The graph may have scaled at either end, so the order is the one that cannot overflow needlessly.
  const float scale = product_scale(a);
  const float early = std::abs(scale) < 1 ? scale : 1;
  const float late = std::abs(scale) < 1 ? 1 : scale;
  std::fill_n(weights, all.size(), -INFINITY);
  combine(Arithmetic::kMul, {head.q + query * a.q.row}, {&early, true}, q, a.head_size);
  for_each_part(a, own, INT64_MAX, [&](const Interval& part) {
    multiply_row(q, keys_of(a, head).at(part.start), {a.k.column, a.k.row}, a.head_size, part.size(),
                 scores + (part.start - own.start));
  });
  combine(Arithmetic::kMul, {scores}, {&late, true}, scores, own.size());
  adjust_scores(a, head, query, {own, head.keep != nullptr}, scores);

  SoftmaxSum state = kEmptySoftmax;
  for (int64_t i = 0; i < own.size(); ++i) state.peak = std::max(state.peak, scores[i]);
  combine(Arithmetic::kSub, {weights}, {&state.peak, true}, weights, all.size());
  activate({Activation::Kind::kExp}, weights, weights, all.size());
  state.sum = static_cast<float>(std::accumulate(weights, weights + all.size(), 0.0));
  const std::optional<float> total = total_weight(a, head, query, state);
  if (total) {
    combine(Arithmetic::kDiv, {weights}, {&*total, true}, weights, all.size());
  } else {
    std::fill_n(weights, all.size(), 0.0F);
  }

  float* out = head.out + query * a.out.row;
  const bool is_undefined = total && !(*total > 0);
  std::fill_n(out, a.value_size, is_undefined ? NAN : 0.0F);
  if (is_undefined) return;
  float* sum = q;
  for_each_part(a, all, INT64_MAX, [&](const Interval& part) {
    multiply_row(weights + (part.start - all.start), values_of(a, head).at(part.start), a.v, part.size(),
                 a.value_size, sum);
    combine(Arithmetic::kAdd, {out}, {sum}, out, a.value_size);
  });
}

}  // namespace tensorgraft
