// Softmax(scores) * V, where the scores are any run of scalings, caps, additions and masked fills on Q * K'.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arrays/convert.h"
#include "ops/fused/attention_parts.h"
#include "ops/inference.h"
#include "rewrite/fusions/attention_inputs.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/matrix_stacks.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

using Dropping = AttentionInputs::Dropping;

/// Adding this or less to an ordinary score gives the addend itself, so the targets that have only an added
/// mask can take such a fill.
constexpr double kSwallowsScores = -1e30;

/// One thing that is done to the scores between the product and the Softmax.
struct Adjustment {
  Node* node;
  size_t scores;  ///< The input by which they come.
};

/// Whether a constant has one moderate number for each matrix, which can scale the queries instead.
bool scales_matrices(const Value* factors) {
  if (!factors->constant() || factors->type.rank() < 3 || !has_matrices_of(factors, {1, 1})) return false;
  return std::ranges::all_of(to_vector<double>(factors->constant()->tensor()),
                             [](double x) { return x >= 0x1p-20 && x <= 0x1p20; });
}

/// The inputs of a node by which scores could come.
std::vector<size_t> ways_back(const Node& node) {
  if (node.is("Add")) return {0, 1};
  if (node.is("Sub") || node.is("Tanh") || before_reshape(node.output()) != nullptr) return {0};
  if (node.is("Where")) return {1, 2};
  if (const std::optional<Scaled> scaled = as_scaled(node.output()))
    return {scaled->value == node.input(0) ? 0U : 1U};
  for (const size_t way : {0, 1}) {
    if (node.is("Mul") && scales_matrices(node.input(1 - way))) return {way};
  }
  return {};
}

/// Finds the product that `scores` come from, and lists what is done to it in order.
Node* trace_scores(const Value* scores, std::vector<Adjustment>& adjustments, int depth_left = 10) {
  Node* node = scores->producer();
  if (node == nullptr || node->is("MatMul")) return node;
  if (depth_left == 0 || node->outputs().size() != 1) return nullptr;
  std::vector<size_t> ways = ways_back(*node);
  // Of two addends, the scores are the one that has the whole shape and no other user.
  const auto is_likely = [&](size_t way) {
    return node->input(way)->uses().size() == 1 && same_shape(node->input(way), scores);
  };
  if (ways.size() == 2 && !is_likely(ways[0]) && is_likely(ways[1])) std::swap(ways[0], ways[1]);
  for (const size_t way : ways) {
    if (Node* product = trace_scores(node->input(way), adjustments, depth_left - 1)) {
      adjustments.push_back({node, way});
      return product;
    }
  }
  return nullptr;
}

/// The shape in which the scores are best fused: the one with the most axes among those that meet an operand.
const Dims& finest_shape(const Dims& product, std::span<const Adjustment> adjustments) {
  const Dims* finest = &product;
  for (const auto [node, way] : adjustments) {
    const Value* scores = node->input(way);
    if ((node->is("Add") || node->is("Sub") || node->is("Where")) && has_matrices_of(scores, product) &&
        shape_of(scores).size() > finest->size())
      finest = &shape_of(scores);
  }
  return *finest;
}

/// Builds the inputs of FusedAttention from the adjustments, first to last.
class Scores {
 public:
  Scores(Emitter& e, const Dims& product, const Dims& shape)
      : is_restacked(product != shape), e_(e), shape_(shape) {}

  /// Returns why the adjustments cannot be expressed, or nothing.
  std::string apply(std::span<const Adjustment> adjustments) {
    for (size_t i = 0; i < adjustments.size(); ++i) {
      const auto [node, way] = adjustments[i];
      if (before_reshape(node->output()) != nullptr) {
        const bool is_grid = !has_matrices_of(node->output(), shape_) && add_on_grid(adjustments.subspan(i));
        i += is_grid ? 3 : 0;
        is_restacked = is_restacked || !is_grid;
        continue;
      }
      const bool is_elsewhere = is_restacked && node->input(way)->type.shape != shape_;
      Values inputs = node->inputs();
      if (is_elsewhere && !restack(*node, way, inputs)) return "the scores are reshaped";
      if (std::string reason = adjust(*node, way, inputs, i + 1 == adjustments.size()); !reason.empty())
        return reason;
      if (!fits(mask) || !fits(keep) || (!is_elsewhere && !fits(node->output())))
        return fmt::format("{} may enlarge the scores {}", node->label(), to_string(shape_));
    }
    return {};
  }

  bool is_restacked;  ///< Whether some step may have the scores in a shape that is not ours.
  Value* query_factors = nullptr;
  double scale = 1;  ///< Since the Tanh, if there is one.
  std::optional<double> scale_within_cap;
  Value* mask = nullptr;
  Value* keep = nullptr;
  Dropping keep_mode = Dropping::kHides;
  Value* row_bias = nullptr;
  Value* column_bias = nullptr;
  /// Whether the values are known to be as many as the keys. A mask with more columns then fails in any case.
  bool length_is_bound = false;

 private:
  /// Brings the other inputs of a node that has the scores in another shape to ours.
  bool restack(const Node& node, size_t way, Values& inputs) {
    const Value* scores = inputs[way];
    if (!has_matrices_of(scores, shape_) || !same_shape(scores, node.output())) return false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i != way) inputs[i] = restacked(e_, inputs[i], shape_of(scores), shape_);
    }
    return std::ranges::count(inputs, nullptr) == 0;
  }

  std::string adjust(const Node& node, size_t way, const Values& inputs, bool is_last) {
    if (node.is("Add") || node.is("Sub")) {
      add(node.is("Add") ? inputs[1 - way] : e_("Neg", {inputs[1]}));
    } else if (row_bias != nullptr) {
      return "the scores are scaled or filled after a factored bias";
    } else if (node.is("Tanh")) {
      if (mask != nullptr || keep != nullptr || scale_within_cap)
        return "the scores are capped after a mask, or twice";
      scale_within_cap = std::exchange(scale, 1);
    } else if (node.is("Where")) {
      if (!(uniform_value(node.input(3 - way)).value_or(0) <= kSwallowsScores))
        return "the fill value does not mask";
      fill(inputs, way, is_last);
    } else if (const std::optional<Scaled> scaled = as_scaled(node.output())) {
      scale *= scaled->factor;
      if (mask != nullptr) mask = e_("Mul", {mask, e_.scalar(scaled->factor, mask)});
    } else if (mask != nullptr || scale_within_cap || query_factors != nullptr) {
      return "the heads are scaled after a mask or a cap, or twice";
    } else {
      query_factors = inputs[1 - way];
    }
    return {};
  }

  bool fits(const Value* value) const {
    if (value == nullptr) return true;
    if (!value->type.shape) return false;
    Dims enlarged = broadcast_shapes(shape_, *value->type.shape);
    if (length_is_bound && !differ(enlarged.back(), shape_.back())) enlarged.back() = shape_.back();
    return enlarged == shape_;
  }

  void add(Value* term) {
    if (uniform_value(term) == 0.0) return;
    if (term->type.shape == shape_ && take(factors_of_sum(e_, term))) return;
    mask = mask != nullptr ? e_("Add", {mask, term}) : term;
  }

  /// The mask takes the fill, and the product beneath is dropped, as adding would not hide a NaN.
  void fill(const Values& where, size_t way, bool is_last) {
    Value* filler = where[3 - way];
    Value* kept = way == 1 ? where[0] : e_("Not", {where[0]});
    if (is_last && keep == nullptr && uniform_value(filler) == -HUGE_VAL) {
      keep = kept;
      return;
    }
    Values inputs = {where[0], filler, filler};
    inputs[way] = mask != nullptr ? mask : e_.scalar(0, filler);
    mask = e_("Where", inputs);
    keep = keep != nullptr ? e_("And", {keep, kept}) : kept;
    keep_mode = Dropping::kZeroesProduct;
  }

  /// Reshape, Add, Add and Reshape back.
  bool add_on_grid(std::span<const Adjustment> steps) {
    if (steps.size() < 4 || !steps[1].node->is("Add") || !steps[2].node->is("Add")) return false;
    const Value* grid = steps[0].node->output();
    return steps[3].node->is("Reshape") && steps[3].node->output()->type.shape == shape_ &&
           same_shape(grid, steps[2].node->output()) &&
           take(factors_on_grid(e_, steps[1].node->input(1 - steps[1].scores),
                                steps[2].node->input(1 - steps[2].scores), grid, shape_));
  }

  bool take(const std::optional<FactoredBias>& factors) {
    if (!factors || row_bias != nullptr) return false;
    row_bias = factors->rows;
    column_bias = factors->columns;
    return true;
  }

  Emitter& e_;
  Dims shape_;
};

/// `weights` is what the Softmax, or the Where after it, gives. It may be reshaped on its way to the root.
Replacement fuse(Match& m, Emitter& e, const Node& softmax, const Value* weights) {
  Value* values = m.root().input(1);
  std::vector<Adjustment> adjustments;
  const Node* product = trace_scores(softmax.input(0), adjustments);
  if (product == nullptr) return nullptr;
  if (values->type.dtype != DType::kFloat32) return m.refuse("only float32 is fused");
  for (const Value* operand :
       {product->input(0), product->input(1), values, product->output(), softmax.output()}) {
    if (operand->type.rank() < 2) return m.refuse("an operand's rank is unknown or less than 2");
  }
  const int rank = softmax.output()->type.rank();
  if (normalize_axis(Call(softmax).get_int("axis"), rank) != rank - 1) {
    return m.refuse("the Softmax is not over the keys alone");
  }
  for (size_t i = 0; i <= adjustments.size(); ++i) {
    const auto [user, way] =
        i < adjustments.size() ? adjustments[i] : Adjustment{softmax.output()->producer(), 0};
    for (const Use& use : user->input(way)->uses()) {
      if (use != Use{user, static_cast<int>(way)})
        return m.refuse(describe_other_use(*user->input(way), use));
    }
  }

  const Dims& given = shape_of(product->output());
  const Dims& shape = finest_shape(given, adjustments);
  Scores scores(e, given, shape);
  scores.length_is_bound = values->type.shape->end()[-2] == shape.back();
  if (std::string reason = scores.apply(adjustments); !reason.empty()) return m.refuse(std::move(reason));
  Value* queries = restacked(e, product->input(0), given, shape);
  Value* keys = restacked(e, product->input(1), given, shape);
  const Value* multiplied = m.root().input(0);
  const bool is_reshaped = multiplied != weights || scores.is_restacked;
  if (is_reshaped) {
    const bool keeps_matrices = has_matrices_of(weights, shape) && has_matrices_of(multiplied, shape);
    values = keeps_matrices ? restacked(e, values, shape_of(multiplied), shape) : nullptr;
  }
  if (queries == nullptr || keys == nullptr || values == nullptr) return m.refuse("the scores are reshaped");
  const AttentionInputs fused = {
      .queries = scores.query_factors != nullptr ? e("Mul", {queries, scores.query_factors}) : queries,
      .transposed_keys = keys,
      .values = values,
      .mask = scores.mask,
      .row_bias = scores.row_bias,
      .column_bias = scores.column_bias,
      .keep = scores.keep,
      .scale = scores.scale * scores.scale_within_cap.value_or(1),
      .softcap = scores.scale_within_cap ? scores.scale : 0,
      .zeroed =
          weights != softmax.output() ? AttentionInputs::Zeroed::kAnyNaN : AttentionInputs::Zeroed::kNone,
      .keep_mode = scores.keep_mode};
  if (!fits_a_float(fused.scale) || !fits_a_float(scores.scale))
    return m.refuse("the scale does not fit a float");
  Value* result = emit_fused_attention(e, fused);
  if (is_reshaped) result = restacked(e, result, shape, shape_of(multiplied));
  if (result == nullptr || (is_reshaped && !same_shape(result, m.result())))
    return m.refuse("the scores are reshaped");
  return result;
}

}  // namespace

void add_attention_rules(Rules& rules) {
  const Pattern softmax = op("Softmax");
  const Pattern zeroed = op("Where", {op("IsNaN", {softmax}), number(0), softmax});
  // Einsum, as tf2onnx spells it, has three such nodes in a row.
  Pattern weights = softmax | zeroed;
  for (int depth = 0; depth < 3; ++depth) weights = softmax | zeroed | op_with(kReshape, {weights});
  rules.push_back({"attention", op("MatMul", {weights, any()}), [=](Match& m, Emitter& e) {
                     return fuse(m, e, m.node(softmax), m[zeroed] != nullptr ? m[zeroed] : m[softmax]);
                   }});
  rules.push_back({"attention_inputs", op("FusedAttention", {}, kOwnDomain), simplify_attention_inputs});
}

}  // namespace tensorgraft
