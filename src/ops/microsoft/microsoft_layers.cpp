// ONNX Runtime's fused activations, normalisations and products, each defined by standard operators.

#include <algorithm>
#include <numeric>

#include "ops/expansion.h"
#include "ops/inference.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

Value* add_if_given(Expansion& e, Value* x, size_t input) {
  return e.has_input(input) ? e("Add", {x, e.input(input)}) : x;
}

void expand_gelu(Expansion& e) { e.set_output(0, e("Gelu", {add_if_given(e, e.input(), 1)})); }

void expand_fast_gelu(Expansion& e) {
  e.set_output(0, e("Gelu", {add_if_given(e, e.input(), 1)}, {{"approximate", std::string("tanh")}}));
}

void expand_quick_gelu(Expansion& e) {
  Value* x = e.input();
  const float alpha = e.get_float("alpha");
  e.set_output(0, e("Mul", {x, e("Sigmoid", {alpha == 1 ? x : e("Mul", {x, e.scalar(alpha, x)})})}));
}

Value* arranged_operand(Expansion& e, size_t input, bool transpose, bool rows_first) {
  if ((!transpose && !rows_first) || e.rank(input) < 2) return e.input(input);
  Ints order(e.rank(input));
  std::iota(order.begin(), order.end(), 0);
  if (rows_first) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (transpose) std::swap(order[order.size() - 2], order.back());
  return e("Transpose", {e.input(input)}, {{"perm", order}});
}

void expand_fused_matmul(Expansion& e) {
  Value* product = e("MatMul", {arranged_operand(e, 0, e.get_bool("transA"), e.get_bool("transBatchA")),
                                arranged_operand(e, 1, e.get_bool("transB"), e.get_bool("transBatchB"))});
  const float alpha = e.get_float("alpha");
  e.set_output(0, alpha == 1 ? product : e("Mul", {product, e.scalar(alpha, product)}));
}

Value* inverse_root_mean_square(Expansion& e, Value* x, const Ints& axes) {
  Value* wide = e.cast(x, DType::kFloat32);
  Value* mean = e("ReduceMean", {e("Mul", {wide, wide}), e.ints(axes)});
  return e("Reciprocal", {e("Sqrt", {e("Add", {mean, e.scalar(e.get_float("epsilon"), wide)})})});
}

void expand_simplified_norm(Expansion& e) {
  e.set_output(0, e("RMSNormalization", {e.input(), e.input(1)},
                    {{"axis", e.get_int("axis")},
                     {"epsilon", e.get_float("epsilon")},
                     {"stash_type", e.get_int("stash_type")}}));
  if (!e.has_output(1)) return;
  const int axis = normalize_axis(e.get_int("axis"), e.rank(0));
  Ints axes(e.rank(0) - axis);
  std::iota(axes.begin(), axes.end(), axis);
  e.set_output(1, e.cast(inverse_root_mean_square(e, e.input(), axes), e.get_dtype("stash_type")));
}

/// The bias is added first, where it can join the product that made the input.
Value* skip_sum(Expansion& e, size_t bias) {
  Value* sum = e("Add", {add_if_given(e, e.input(), bias), e.input(1)});
  e.set_output(3, sum);
  return sum;
}

void expand_skip_norm(Expansion& e) {
  const size_t count = e.has_output(1) || e.has_output(2) ? 3 : 1;
  const Values results = e.multiple("LayerNormalization", {skip_sum(e, 4), e.input(2), e.input(3)}, count,
                                    {{"epsilon", e.get_float("epsilon")}});
  e.set_output(0, results[0]);
  for (size_t i = 1; i < count; ++i) e.set_wide_output(i, results[i]);
}

void expand_skip_simplified_norm(Expansion& e) {
  Value* sum = skip_sum(e, 3);
  e.set_output(0, e("RMSNormalization", {sum, e.input(2)}, {{"epsilon", e.get_float("epsilon")}}));
  if (!e.has_output(1) && !e.has_output(2)) return;
  Value* inverse = inverse_root_mean_square(e, sum, {-1});
  // Nothing is subtracted, so the mean that was used is zero.
  e.set_wide_output(1, e("ConstantOfShape", {e("Shape", {inverse})}));
  e.set_wide_output(2, inverse);
}

/// EmbedLayerNormalization, and QEmbedLayerNormalization, whose five constants are codes. Their scales and
/// then their zero points come after the mask.
void expand_embed_norm(Expansion& e) {
  enum Input { kIds, kSegmentIds, kWords, kPositions, kSegments, kGamma, kBeta, kMask, kPositionIds };
  constexpr int kToScale = 6;
  constexpr int kToZeroPoint = 11;
  const bool is_quantised = e.op().type.starts_with('Q');
  for (const Input required : {kWords, kPositions, kGamma, kBeta}) e.dtype(required);
  if (e.rank(kIds) != 2) fail("input_ids must have rank 2 but is {}", e.input(kIds)->type.text());
  if (e.has_input(kSegmentIds) != e.has_input(kSegments)) {
    fail(ErrorKind::kInvalidModel, "segment_ids and segment_embedding must be given together");
  }
  Value* shape = e("Shape", {e.input(kIds)});
  Value* positions = !is_quantised && e.has_input(kPositionIds)
                         ? e.input(kPositionIds)
                         : e("Range", {e.integer(0), e("Gather", {shape, e.integer(1)}), e.integer(1)});
  // Only the rows that are looked up are widened, and not the tables.
  const DType given = is_quantised ? DType::kFloat32 : e.dtype(kWords);
  const auto wide = [&](Value* x, Input input) {
    if (is_quantised)
      return e("DequantizeLinear", {x, e.input(input + kToScale), e.input(input + kToZeroPoint)});
    return e.cast(x, given == DType::kFloat64 ? given : DType::kFloat32);
  };
  const auto rows = [&](Input table, Value* ids) { return wide(e("Gather", {e.input(table), ids}), table); };
  Value* sum = e("Add", {rows(kWords, e.input(kIds)), rows(kPositions, positions)});
  if (e.has_input(kSegments)) sum = e("Add", {sum, rows(kSegments, e.input(kSegmentIds))});
  Value* normalised =
      e("LayerNormalization", {sum, wide(e.input(kGamma), kGamma), wide(e.input(kBeta), kBeta)},
        {{"epsilon", e.get_float("epsilon")}});
  e.set_output(0, e.cast(normalised, given));
  if (e.has_output(2)) e.set_output(2, e.cast(sum, given));
  if (!e.has_output(1)) return;
  Value* mask = e.has_input(kMask) ? e.input(kMask) : e("Expand", {e.scalar(0, DType::kInt32), shape});
  Value* kept = e.cast(e("Equal", {mask, e.scalar(1, mask)}), DType::kInt32);
  e.set_output(1, e("ReduceSum", {kept, e.ints({1})}, {{"keepdims", 0}}));
}

}  // namespace

void add_microsoft_layers(Registry& registry) {
  const auto op = [](const char* type) { return Op(type, kMicrosoftDomain).traits(kWidens); };
  registry.add(op("Gelu").inputs("x").traits(kElementwise).infer(same_as_input).expand(expand_gelu));
  registry.add(op("BiasGelu").inputs("a b").outputs("c").expand(expand_gelu));
  registry.add(op("FastGelu").inputs("x bias?").expand(expand_fast_gelu));
  registry.add(Op("QuickGelu", kMicrosoftDomain)
                   .inputs("x")
                   .attribute("alpha", 1.702)
                   .traits(kWidens | kElementwise)
                   .infer(same_as_input)
                   .expand(expand_quick_gelu));
  registry.add(op("FusedMatMul")
                   .inputs("a b")
                   .attribute("alpha", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .attribute("transBatchA", 0)
                   .attribute("transBatchB", 0)
                   .expand(expand_fused_matmul));
  // ONNX Runtime puts this one in the default domain, and some exporters in its own.
  for (const std::string_view domain : {std::string_view(), kMicrosoftDomain}) {
    registry.add(Op("SimplifiedLayerNormalization", domain)
                     .inputs("x scale")
                     .outputs("y", 2)
                     .attribute("axis", -1)
                     .attribute("epsilon", 1e-5)
                     .attribute("stash_type", 1)
                     .expand(expand_simplified_norm));
  }
  const auto norm = [&](const char* type) { return op(type).attribute("epsilon", 1e-12); };
  registry.add(norm("SkipLayerNormalization")
                   .inputs("input skip gamma beta? bias?")
                   .outputs("output", 4)
                   .expand(expand_skip_norm));
  registry.add(norm("SkipSimplifiedLayerNormalization")
                   .inputs("input skip gamma bias?")
                   .outputs("output", 4)
                   .expand(expand_skip_simplified_norm));
  registry.add(Op("EmbedLayerNormalization", kMicrosoftDomain)
                   .inputs("input_ids segment_ids? word_embedding position_embedding segment_embedding? "
                           "gamma beta mask? position_ids?")
                   .outputs("output mask_index?", 3)
                   .attribute("epsilon", 1e-12)
                   .optional("mask_index_type", Op::kInt)
                   .expand(expand_embed_norm));
  registry.add(
      Op("QEmbedLayerNormalization", kMicrosoftDomain)
          .inputs(
              "input_ids segment_ids? word_embedding_quant position_embedding_quant segment_embedding? "
              "gamma_quant beta_quant mask? word_embedding_scale position_embedding_scale "
              "segment_embedding_scale? gamma_scale beta_scale word_embedding_zero_point "
              "position_embedding_zero_point segment_embedding_zero_point? gamma_zero_point beta_zero_point")
          .outputs("output mask_index?")
          .attribute("epsilon", 1e-12)

          .expand(expand_embed_norm));
}

}  // namespace tensorgraft
