#include "rewrite/fusions/attention_inputs.h"

#include <algorithm>
#include <utility>

#include "ops/fused/attention_parts.h"
#include "ops/registry.h"
#include "rewrite/fusions/matrix_stacks.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

/// A query or key without its scale, which may also sit ahead of a Transpose.
Scaled without_scale(Emitter& e, Value* value) {
  Scaled result{value};
  while (const std::optional<Scaled> inner = as_scaled(result.value)) {
    result = {inner->value, result.factor * inner->factor};
  }
  if (const Node* transpose = made_by(result.value, "Transpose")) {
    if (const std::optional<Scaled> inner = as_scaled(transpose->input(0))) {
      result = {e("Transpose", {inner->value}, transpose->attributes), result.factor * inner->factor};
    }
  }
  return result;
}

/// A value that broadcasts to `mask`: the same arithmetic without the steps that only repeat elements. A mask
/// of padding then has one row, and not one for each query.
Value* without_repeats(Emitter& e, Value* mask, int depth_left = 6) {
  const Node* node = mask != nullptr ? mask->producer() : nullptr;
  if (node == nullptr || depth_left == 0 || node->outputs().size() != 1) return mask;
  if (node->is("Expand")) return without_repeats(e, node->input(0), depth_left - 1);
  if (!has_trait(*node, kElementwise) || !is_pure(*node) || node->is("PRelu")) return mask;
  for (const size_t side : {0, 1}) {
    if (node->is("And") && uniform_value(node->input(side)) == 1.0) {
      return without_repeats(e, node->input(1 - side), depth_left - 1);
    }
  }
  Values inputs = node->inputs();
  for (Value*& input : inputs) input = without_repeats(e, input, depth_left - 1);
  return inputs == node->inputs() ? mask : e.add(node->op, inputs, 1, node->attributes)->output();
}

/// The node ahead of one or more that reshape, or null.
const Node* producer_before_reshapes(const Value* value) {
  const Node* producer = nullptr;
  while ((value = before_reshape(value)) != nullptr) producer = value->producer();
  return producer;
}

/// Whether the node is a Transpose that swaps the last two axes and no others.
bool transposes_matrices(const Node* node) {
  std::optional<Ints> order = node != nullptr && node->is("Transpose") ? permutation_of(*node) : std::nullopt;
  if (!order || order->size() < 2) return false;
  std::swap(order->back(), order->end()[-2]);
  return std::is_sorted(order->begin(), order->end());
}

/// The keys from which `transposed_keys` are made, or null. Their leading axes may be merged meanwhile.
Value* keys_of(Emitter& e, const Value* transposed_keys) {
  if (transposes_matrices(transposed_keys->producer())) return transposed_keys->producer()->input(0);
  const Node* transpose = producer_before_reshapes(transposed_keys);
  if (!transposes_matrices(transpose) || transposed_keys->type.rank() < 2) return nullptr;
  Dims shape = shape_of(transposed_keys);
  if (!std::equal(shape.end() - 2, shape.end(), shape_of(transpose->output()).end() - 2)) return nullptr;
  std::swap(shape.back(), shape.end()[-2]);
  return reshaped_to(e, transpose->input(0), shape);
}

struct Repeated {
  Value* heads = nullptr;
  int64_t times = 0;
};

/// Sees through [..., heads, 1, tokens, size], expanded to [..., heads, times, tokens, size] and reshaped.
Repeated as_repeated_heads(Emitter& e, const Value* x) {
  const Node* expand = x != nullptr ? producer_before_reshapes(x) : nullptr;
  if (expand == nullptr || (!expand->is("Expand") && !expand->is("Tile")) || x->type.rank() < 3) return {};
  if (expand->output()->type.rank() != x->type.rank() + 1) return {};
  Dims shape = shape_of(expand->output());
  const Dim times = std::exchange(shape.end()[-3], 1);
  if (!times.is_constant() || times.value() < 2 || expand->input(0)->type.shape != shape) return {};
  shape.erase(shape.end() - 3);
  Dims merged = shape;
  merged.end()[-3] = merged.end()[-3] * times;
  if (x->type.shape != merged) return {};
  Value* heads = reshaped_to(e, expand->input(0), shape);
  return {heads != nullptr ? heads : e("Squeeze", {expand->input(0), e.ints({-3})}), times.value()};
}

void share_heads(Emitter& e, AttentionInputs& in) {
  const Repeated values = as_repeated_heads(e, in.values);
  if (values.heads == nullptr || in.group != 1 || in.queries->type.rank() < 3) return;
  const Repeated keys = as_repeated_heads(e, keys_of(e, in.transposed_keys));
  const auto heads = [](const Value* x) { return shape_of(x).end()[-3]; };
  if (keys.times != values.times || heads(in.queries) != heads(in.values) ||
      heads(in.queries) != heads(in.transposed_keys)) {
    return;
  }
  in.transposed_keys = transposed(e, keys.heads);
  in.values = values.heads;
  in.group = keys.times;
}

/// Merging the batch with the heads on the way to a Transpose would copy keys that are a view.
void transpose_keys_directly(Emitter& e, AttentionInputs& in) {
  if (before_reshape(in.transposed_keys) == nullptr) return;
  if (Value* keys = keys_of(e, in.transposed_keys)) in.transposed_keys = transposed(e, keys);
}

void take_scales(Emitter& e, AttentionInputs& in) {
  const Scaled queries = without_scale(e, in.queries);
  const Scaled keys = without_scale(e, in.transposed_keys);
  const double scale = in.scale * queries.factor * keys.factor;
  if (!fits_a_float(scale)) return;
  in.queries = queries.value;
  in.transposed_keys = keys.value;
  in.scale = scale;
}

/// A Where that fills a whole matrix with -inf gives way to its condition, which is a quarter of the size.
void keep_by_condition(Emitter& e, AttentionInputs& in) {
  const Node* where = made_by(in.mask, "Where");
  if (where == nullptr || in.keep != nullptr || in.mask->type.rank() < 2 || shape_of(in.mask).end()[-2] == 1)
    return;
  for (const size_t side : {1, 2}) {
    if (uniform_value(where->input(3 - side)) != -HUGE_VAL ||
        !std::isfinite(uniform_value(where->input(side)).value_or(NAN)))
      continue;
    in.keep = side == 1 ? where->input(0) : e("Not", {where->input(0)});
    in.keep_mode = AttentionInputs::Dropping::kAddsMinusInfinity;
    in.mask = where->input(side);
    return;
  }
}

void factor_mask(Emitter& e, AttentionInputs& in) {
  if (in.mask == nullptr || in.row_bias != nullptr || in.mask->type.rank() < 2) return;
  // A mask of one column would broadcast along the keys.
  const Dim& columns = shape_of(in.mask).back();
  if (!differ(columns, 1) &&
      (in.transposed_keys->type.rank() < 2 || columns != shape_of(in.transposed_keys).back()))
    return;
  if (const std::optional<FactoredBias> factors = factors_of_sum(e, in.mask)) {
    in.mask = nullptr;
    in.row_bias = factors->rows;
    in.column_bias = factors->columns;
  }
}

}  // namespace

std::optional<Scaled> as_scaled(const Value* value) {
  const Node* node = value->producer();
  if (node == nullptr || (!node->is("Mul") && !node->is("Div"))) return std::nullopt;
  for (const size_t side : {1, 0}) {
    const std::optional<double> number = scalar_of(node->input(side));
    Value* other = node->input(1 - side);
    if (!number || *number <= 0 || !std::isnormal(*number) || !same_shape(other, value)) continue;
    if (node->is("Mul")) return Scaled{other, *number};
    if (side == 1) return Scaled{other, 1 / *number};
  }
  return std::nullopt;
}

std::optional<FactoredBias> factors_on_grid(Emitter& e, Value* a, Value* b, const Value* grid,
                                            const Dims& shape) {
  if (grid->type.rank() < 3) return std::nullopt;
  Dims by_row = shape_of(grid);
  Dims by_column = by_row;
  const Dim columns = std::exchange(by_row.back(), 1);
  const Dim rows = std::exchange(by_column.end()[-2], 1);
  if (a->type.shape != by_row) std::swap(a, b);
  if (a->type.shape != by_row || b->type.shape != by_column || rows * columns != shape.back())
    return std::nullopt;
  const auto with_last_size = [&](Value* factor, const Dim& size) {
    Dims wanted = shape;
    wanted.back() = size;
    return reshaped_to(e, factor, wanted);
  };
  const FactoredBias factors = {with_last_size(a, rows), with_last_size(b, columns)};
  return factors.rows != nullptr && factors.columns != nullptr ? std::optional(factors) : std::nullopt;
}

std::optional<FactoredBias> factors_of_sum(Emitter& e, const Value* mask) {
  const Node* sum = producer_before_reshapes(mask);
  if (sum == nullptr || !sum->is("Add")) return std::nullopt;
  return factors_on_grid(e, sum->input(0), sum->input(1), sum->output(), shape_of(mask));
}

Replacement simplify_attention_inputs(Match& m, Emitter& e) {
  if (m.result()->type.dtype != DType::kFloat32) return nullptr;
  const AttentionInputs given = AttentionInputs::of(Call(m.root()), m.root().inputs());
  AttentionInputs in = given;
  take_scales(e, in);
  transpose_keys_directly(e, in);
  share_heads(e, in);
  factor_mask(e, in);
  keep_by_condition(e, in);
  in.mask = uniform_value(in.mask) == 0.0 ? nullptr : without_repeats(e, in.mask);
  in.keep = uniform_value(in.keep) == 1.0 ? nullptr : without_repeats(e, in.keep);
  return in.list() != given.list() ? emit_fused_attention(e, in) : nullptr;
}

}  // namespace tensorgraft
